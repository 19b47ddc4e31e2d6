//! Imports point one way, as `docs/architecture.md` shows.

use std::path::Path;

use crate::support::files_under;

/// A module may name only those before it.
const ORDER: &str = "support core::kernel core::sampling core::objective core::rule core::schedule core::store \
    core::compress core::cluster core::strategy core::metrics core::step core::method core::plan core::engine \
    problem::quadratic problem::data problem::model problem::solve problem run::settings run::train results report study cli";

#[test]
fn no_module_imports_a_later_one() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let place = |path: &str| ORDER.split_whitespace().position(|module| path.starts_with(module));
    let mut imports = 0;
    for file in files_under(&src) {
        let Some(own) = place(&file.replace('/', "::")) else { continue };
        let text = std::fs::read_to_string(src.join(&file)).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in
            code.lines().filter(|line| !line.trim().starts_with("//") && !file.contains("tests"))
        {
            for theirs in line.split("crate::").skip(1).filter_map(place) {
                assert!(theirs <= own, "{file}: {line}");
                imports += 1;
            }
        }
    }
    assert!(imports > 500, "{imports}");
}
