//! LaTeX's simplest formulas, as the Unicode letters that every kind of figure can show.

use crate::results::export::GREEK;

const LONGEST: usize = 500;
const SYMBOLS: [(&str, char); 16] = [
    ("|", '‖'),
    (",", ' '),
    ("nabla", '∇'),
    ("partial", '∂'),
    ("infty", '∞'),
    ("ell", 'ℓ'),
    ("times", '×'),
    ("cdot", '·'),
    ("star", '*'),
    ("ast", '*'),
    ("sum", 'Σ'),
    ("le", '≤'),
    ("ge", '≥'),
    ("approx", '≈'),
    ("pm", '±'),
    ("varepsilon", 'ε'),
];
/// Commands that stand for their own name, and those that change only the style or size of what follows.
const WORDS: [&str; 6] = ["log", "ln", "exp", "min", "max", "inf"];
const STYLES: [&str; 7] = ["mathrm", "mathbf", "mathit", "text", "operatorname", "left", "right"];
const SUBSCRIPTS: [&str; 2] =
    ["0123456789+−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"];
const SUPERSCRIPTS: [&str; 2] = ["0123456789+−=()*ijkmntT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾*ⁱʲᵏᵐⁿᵗᵀ"];

/// `text` with each `$formula$` set. One with no markup, or with markup that has no letter, stays as typed.
pub(super) fn typeset(text: &str) -> String {
    let (mut set, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$')
        && let Some((source, after)) = after.split_once('$')
    {
        let formula = Some(source).filter(|source| has_markup(source));
        set += before;
        set += &formula.and_then(letters).unwrap_or_else(|| format!("${source}$"));
        rest = after;
    }
    set + rest
}

/// The formulas of `text` that have markup, and yet stay as typed.
pub(super) fn unknown_formulas(text: &str) -> impl Iterator<Item = &str> {
    let formulas = text.split('$').skip(1).step_by(2).take(text.matches('$').count() / 2);
    formulas
        .filter(|source| has_markup(source) && !source.ends_with('\\') && letters(source).is_none())
}

fn has_markup(source: &str) -> bool {
    source.contains(['\\', '_', '^'])
}

fn letters(mut source: &str) -> Option<String> {
    let mut set = String::new();
    // Each group and command recurses, so a label's length must not decide the stack's depth.
    if source.len() > LONGEST {
        return None;
    }
    let (is_fraction, mut terms) = (source.starts_with("\\frac"), 0);
    while !source.is_empty() {
        set += &term(&mut source)?;
        terms += 1;
    }
    // A fraction that stands alone needs no brackets around it.
    Some(if is_fraction && terms == 1 { set[1..set.len() - 1].to_owned() } else { set })
}

/// A command's argument, in brackets unless it is one letter.
fn argument(source: &mut &str) -> Option<String> {
    *source = source.trim_start();
    let term = term(source).filter(|term| term != "[")?;
    Some(if term.chars().count() > 1 { format!("({term})") } else { term })
}

/// Takes one letter, command, script or group from the front of `source`.
fn term(source: &mut &str) -> Option<String> {
    let first = source.chars().next()?;
    *source = &source[first.len_utf8()..];
    match first {
        '{' => {
            let mut group = String::new();
            while !source.starts_with('}') {
                group += &term(source)?;
            }
            *source = &source[1..];
            Some(group)
        }
        '_' | '^' if !source.starts_with(['_', '^']) => {
            let [plain, small] = if first == '_' { SUBSCRIPTS } else { SUPERSCRIPTS };
            let shrink = |letter| small.chars().nth(plain.chars().position(|own| own == letter)?);
            term(source)?.chars().map(shrink).collect()
        }
        '\\' => {
            let word = source.bytes().take_while(u8::is_ascii_alphabetic).count();
            let name;
            (name, *source) = source.split_at_checked(word.max(1))?;
            if word > 0 && source.starts_with(' ') && source[1..].starts_with(char::is_alphabetic) {
                *source = &source[1..];
            }
            match name {
                "frac" => Some(format!("({}/{})", argument(source)?, argument(source)?)),
                "sqrt" => Some(format!("√{}", argument(source)?)),
                "mathbb" => (term(source)? == "E").then(|| "𝔼".to_owned()),
                _ if STYLES.contains(&name) => term(source),
                _ if WORDS.contains(&name) => Some(format!(
                    "{name}{}",
                    if source.starts_with(char::is_alphabetic) { " " } else { "" }
                )),
                _ => command(name).map(String::from),
            }
        }
        '_' | '^' | '}' => None,
        '-' => Some("−".to_owned()),
        letter => Some(letter.to_string()),
    }
}

fn command(name: &str) -> Option<char> {
    let greek = || {
        let lower = format!("\\{}", name.to_lowercase());
        let (letter, _) = ('α'..='ω').zip(GREEK).find(|(_, own)| *own == lower)?;
        if name.starts_with(char::is_uppercase) {
            letter.to_uppercase().next()
        } else {
            Some(letter)
        }
    };
    SYMBOLS.iter().find(|(own, _)| *own == name).map(|(_, letter)| *letter).or_else(greek)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_set() {
        assert_eq!(typeset(r"mean $\|\nabla f(x_k)\|^2$"), "mean ‖∇f(xₖ)‖²");
        assert_eq!(typeset(r"$f(w_{t+1}) - f^\star$ at $\Delta\eta$"), "f(wₜ₊₁) − f* at Δη");
        assert_eq!(typeset(r"$\frac{f(x_{k})-f^*}{\sqrt n}$"), "(f(xₖ)−f*)/(√n)");
        assert_eq!(typeset(r"$\frac {1} {n}\sum_i \frac{a}{b}^2$"), "(1/n)Σᵢ (a/b)²");
        assert_eq!(typeset(r"$\mathbb{E}[\log t_{\mathrm{max}}]$"), "𝔼[log tₘₐₓ]");
    }

    #[test]
    fn other_text_stays_as_typed() {
        for text in
            ["$5 to $10", "tail_gap^2", r"$\sqrt[3]{n}$", "$x_q$ $", "$x_$", r"$\é$", "${x_1$"]
        {
            assert_eq!(typeset(text), text);
        }
        assert!(unknown_formulas(r"\$5 or \$6, $x_q$ and $x_1$ at $y_").eq(["x_q"]));
    }
}
