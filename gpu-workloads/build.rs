fn main() {
    // Puts the call chain's names in the dynamic symbol table, where `dladdr` finds them and `strip` leaves them.
    println!("cargo::rustc-link-arg-bin=selftest-workload=-rdynamic");
}
