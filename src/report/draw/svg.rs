//! A scene as SVG. It has no links or ids, so that one page can hold many.

use super::Colour;
use super::font::Weight;
use super::scene::{Scene, Shape, Spot, Stroke};
use crate::support::text::escaped;

impl Scene {
    pub(crate) fn svg(&self) -> String {
        let [width, height] =
            [self.size.0, self.size.1].map(|length| (length * 100.0).round() / 100.0);
        let (title, shapes) =
            (escaped(&self.title), self.shapes.iter().map(element).collect::<String>());
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans Condensed', sans-serif" stroke-linejoin="round" role="img">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
{shapes}</svg>
"#
        )
    }
}

fn element(shape: &Shape) -> String {
    let points = |spots: &[Spot]| {
        spots.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect::<Vec<_>>().join(" ")
    };
    let hex = |Colour(rgb): &Colour| format!("#{rgb:06x}");
    let element = match shape {
        Shape::Line { spots, stroke: Stroke { colour, width, dashes } } => {
            let lengths: Vec<String> =
                dashes.iter().map(|length| format!("{:.1}", length * width)).collect();
            let dashes = if lengths.is_empty() {
                String::new()
            } else {
                format!(r#" stroke-dasharray="{}""#, lengths.join(" "))
            };
            format!(
                r#"<polyline points="{}" fill="none" stroke="{}" stroke-width="{width:.2}"{dashes}/>"#,
                points(spots),
                hex(colour)
            )
        }
        Shape::Area { spots, fill, opacity } => {
            let opacity = if *opacity < 1.0 {
                format!(r#" fill-opacity="{opacity}""#)
            } else {
                String::new()
            };
            format!(r#"<polygon points="{}" fill="{}"{opacity}/>"#, points(spots), hex(fill))
        }
        Shape::Text { at: (x, y), text, font } => {
            let anchor = ["start", "middle", "end"][(2.0 * font.anchor) as usize];
            let weight = if font.weight == Weight::Bold { r#" font-weight="bold""# } else { "" };
            let turn = if font.is_upright {
                format!(r#" transform="rotate(-90 {x:.1} {y:.1})""#)
            } else {
                String::new()
            };
            let (size, fill, text) = (font.size, hex(&font.colour), escaped(text));
            format!(
                r#"<text x="{x:.1}" y="{y:.1}" font-size="{size:.2}" fill="{fill}" text-anchor="{anchor}"{weight}{turn}>{text}</text>"#
            )
        }
    };
    element + "\n"
}
