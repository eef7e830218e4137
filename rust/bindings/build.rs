//! Copies the app to OUT_DIR, the only place outside the Python sources from which maturin puts files into the package.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let source = Path::new("../../app");
    let copy = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("app");
    println!("cargo::rerun-if-changed={}", source.display());
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    copy_folder(source, &copy)
}

fn copy_folder(source: &Path, copy: &Path) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            fs::copy(entry.path(), copy.join(entry.file_name()))?;
        } else if entry.file_name() != "__pycache__" {
            copy_folder(&entry.path(), &copy.join(entry.file_name()))?;
        }
    }
    Ok(())
}
