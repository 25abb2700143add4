//! Flame graphs, as SVG with no script. Each box's whole name shows when the pointer rests on it.

use super::markup::{Html, paragraph, section};
use crate::record::flame::FlameBox;
use crate::report::TitledFlame;
use crate::report::words::percent;
use crate::units::count;

const WIDTH: f64 = 930.0;
const ROW_HEIGHT: f64 = 18.0;
/// The width of a character of the labels' font, rounded up.
const CHARACTER_WIDTH: f64 = 6.8;
const COLOURS: u32 = 5;

pub fn section_of(flames: &[TitledFlame]) -> Html {
    let graphs: Html = flames.iter().filter(|titled| titled.flame.total > 0).map(graph).collect();
    if graphs.is_empty() {
        return graphs;
    }
    let legend = paragraph(
        "Each box calls those below it, and its width is its share. Boxes too narrow to see are left out.",
    );
    section("Flame graphs", [legend, graphs])
}

fn graph(titled: &TitledFlame) -> Html {
    let flame = &titled.flame;
    let rows = flame.boxes.iter().map(|it| f64::from(it.depth) + 1.0).fold(1.0, f64::max);
    let boxes: String = flame.boxes.iter().map(|it| draw(it, titled)).collect();
    let title = Html::text(format!("{}: {} {}", titled.title, count(flame.total as f64), titled.unit));
    let height = rows * ROW_HEIGHT;
    let image = format!(
        r#"<svg class="flame" viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{title}">{boxes}</svg>"#
    );
    Html::from_iter([title.within("h3"), Html::trusted(image).within("div.scroll.tall")])
}

fn draw(it: &FlameBox, titled: &TitledFlame) -> String {
    let total = titled.flame.total as f64;
    let share = it.width as f64 / total;
    let x = it.start as f64 / total * WIDTH;
    let y = f64::from(it.depth) * ROW_HEIGHT;
    let width = share * WIDTH;
    let hint =
        Html::text(format!("{}: {} {}, {}", it.name, count(it.width as f64), titled.unit, percent(share)));
    let label = Html::text(fitted(&it.name, ((width - 6.0) / CHARACTER_WIDTH) as usize));
    // A function has the same colour wherever it stands, and in the graph of the truth too.
    let first_word = it.name.split([' ', '(']).next().unwrap_or_default();
    let colour = crc32fast::hash(first_word.as_bytes()) % COLOURS;
    format!(
        r#"<g><title>{hint}</title><rect class="s{colour}" x="{x:.1}" y="{y}" width="{width:.1}" height="{ROW_HEIGHT}"/><text x="{:.1}" y="{}">{label}</text></g>"#,
        x + 3.0,
        y + 13.0
    )
}

/// The end of a name tells more than its start, which neighbours often share.
fn fitted(name: &str, room: usize) -> String {
    if name.chars().count() <= room {
        return name.into();
    }
    let function = name.split(" (").next().unwrap_or(name);
    let length = function.chars().count();
    match room {
        ..3 => String::new(),
        _ if length <= room => function.into(),
        _ => std::iter::once('…').chain(function.chars().skip(length + 1 - room)).collect(),
    }
}
