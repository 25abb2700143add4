fn main() -> std::process::ExitCode {
    selftest::main()
}
