fn main() {
    let kernels = "../../kernels";
    println!("cargo::rerun-if-changed={kernels}");
    cc::Build::new().flag("-xc").file(format!("{kernels}/kernels.cu")).compile("kernels");
}
