use std::error::Error;
use std::path::PathBuf;

/// `MARKMARK` and twelve more bytes, so that a fresh mark makes a fresh build id and no profiler's cache answers.
const BUILD_ID: &str = "-Wl,--build-id=0x4d41524b4d41524b5e1f7e575e1f7e575e1f7e";

fn main() -> Result<(), Box<dyn Error>> {
    // Puts the call chain's names in the dynamic symbol table, where `dladdr` finds them and `strip` leaves them.
    println!("cargo::rustc-link-arg-bin=selftest-workload=-rdynamic");
    println!("cargo::rustc-link-arg-bin=selftest-cpu-workload={BUILD_ID}00");
    // nsys cannot unwind code whose address differs from its file offset, which is how lld lays it out otherwise.
    println!("cargo::rustc-link-arg-bin=selftest-cpu-workload=-Wl,-z,separate-code");
    println!("cargo::rerun-if-changed=chain");

    let with = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"];
    let without = ["-fomit-frame-pointer", "-momit-leaf-frame-pointer"];
    for (id, variant, flags) in [(1, "with_frame_pointers", with), (2, "without_frame_pointers", without)] {
        let mut build = cc::Build::new();
        // Any more optimisation would clone, merge or turn into jumps the functions that must be seen.
        build
            .opt_level(1)
            .debug(false)
            .inherit_rustflags(false)
            .flags(flags)
            .define(&variant.to_uppercase(), None);
        build.flags(["-fno-optimize-sibling-calls", "-fasynchronous-unwind-tables", "-fno-lto"]);

        let late = PathBuf::from(std::env::var("OUT_DIR")?).join(format!("late_{variant}.so"));
        let mut link = build.try_get_compiler()?.to_command();
        if !link
            .args(["-shared", "chain/late.c", &format!("{BUILD_ID}0{id}"), "-o"])
            .arg(late)
            .status()?
            .success()
        {
            return Err("the late library did not build".into());
        }
        build
            .define("ENTRY", format!("selftest_{variant}").as_str())
            .file("chain/chain.c")
            .try_compile(variant)?;
    }
    Ok(())
}
