use std::process::Command;

fn main() {
    let found = Command::new("pkg-config")
        .args(["--variable=libdir", "pytensor"])
        .output()
        .expect("pkg-config is not installed");
    assert!(
        found.status.success(),
        "pytensor.pc was not found: add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH"
    );
    let folder = String::from_utf8_lossy(&found.stdout);
    println!("cargo:rustc-link-search=native={}", folder.trim());
    println!("cargo:rustc-link-lib=static=pytensor");
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
}
