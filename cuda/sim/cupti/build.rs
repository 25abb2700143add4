fn main() {
    // The driver keeps pointers into this library, so it must outlive a client that unloads it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcupti.so.12,-z,nodelete");
}
