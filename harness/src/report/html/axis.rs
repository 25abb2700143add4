//! From figures to places along one side of a plot.

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Rate,
    Nanoseconds,
    Seconds,
    Bytes,
}

impl Unit {
    /// The largest multiple that fits in this figure, and its name.
    fn multiple(self, figure: f64) -> (f64, &'static str) {
        let multiples: &[(f64, &str)] = match self {
            Self::Rate => &[(1.0, ""), (1e3, "k"), (1e6, "M")],
            Self::Nanoseconds => &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")],
            Self::Seconds => &[(1.0, " s"), (60.0, " min"), (3600.0, " h")],
            Self::Bytes => &[(1.0, " B"), (1024.0, " KiB"), (1_048_576.0, " MiB"), (1_073_741_824.0, " GiB")],
        };
        let fitting = multiples.iter().rfind(|(size, _)| figure.abs() >= *size);
        fitting.or(multiples.first()).copied().unwrap_or((1.0, ""))
    }
}

pub struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

fn label(figure: f64, (size, name): (f64, &str)) -> String {
    if figure == 0.0 { "0".into() } else { format!("{}{name}", (figure / size * 1e3).round() / 1e3) }
}

impl Axis {
    /// From zero, or from below it, to a round figure.
    pub fn linear(unit: Unit, figures: impl IntoIterator<Item = f64>) -> Self {
        let finite = figures.into_iter().filter(|figure| figure.is_finite());
        let (least, most) = finite.fold((0.0, 1e-2), |(least, most), it| (it.min(least), it.max(most)));
        let multiple = unit.multiple((most - least) / 2.0);
        let rough = (most - least) / multiple.0 / 6.0;
        let decade = 10_f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0].into_iter().find(|round| round * decade >= rough).unwrap_or(10.0);
        let step = round * decade * multiple.0;
        let (first, last) = ((least / step).floor() as i32, (most / step).ceil() as i32);
        let ticks = (first..=last).map(|tick| f64::from(tick) * step).map(|at| (at, label(at, multiple)));
        let (low, high) = (f64::from(first) * step, f64::from(last) * step);
        Self { low, high, logarithmic: false, ticks: ticks.collect() }
    }

    /// For figures of 1 and more.
    pub fn logarithmic(unit: Unit, figures: impl IntoIterator<Item = f64>) -> Self {
        const MARGIN: f64 = 1.5;
        let figures: Vec<_> = figures.into_iter().filter(|it| it.is_finite()).map(|it| it.max(1.0)).collect();
        let end = |pick| figures.iter().copied().reduce(pick).unwrap_or(1.0);
        let (low, high) = (end(f64::min as fn(f64, f64) -> f64) / MARGIN, end(f64::max) * MARGIN);
        let rounds: &[f64] = if high / low > 3e3 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let ticks = (0..15).flat_map(|power| rounds.iter().map(move |round| round * 10_f64.powi(power)));
        let ticks = ticks.filter(|at| (low..=high).contains(at)).map(|at| (at, label(at, unit.multiple(at))));
        Self { low, high, logarithmic: true, ticks: ticks.collect() }
    }

    /// Named rows, the first at 0 and on top.
    pub fn rows(names: impl IntoIterator<Item = String>) -> Self {
        let ticks: Vec<_> = names.into_iter().enumerate().map(|(row, name)| (row as f64, name)).collect();
        Self { low: ticks.len().max(1) as f64 - 0.5, high: -0.5, logarithmic: false, ticks }
    }

    /// From 0 to 1. What lies outside is put at the edge.
    pub fn share(&self, figure: f64) -> f64 {
        let scale = |figure: f64| if self.logarithmic { figure.max(self.low).ln() } else { figure };
        let share = (scale(figure) - scale(self.low)) / (scale(self.high) - scale(self.low));
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|(_, label)| label.as_str()).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_in_the_unit_that_is_shown() {
        let memory = Axis::linear(Unit::Bytes, [f64::from(55 << 20), f64::INFINITY]);
        assert_eq!(labels(&memory), "0, 10 MiB, 20 MiB, 30 MiB, 40 MiB, 50 MiB, 60 MiB");
        assert_eq!(
            [-1.0, f64::from(30 << 20), 1e30, f64::NAN].map(|it| memory.share(it)),
            [0.0, 0.5, 1.0, 0.0]
        );
        assert_eq!(labels(&Axis::logarithmic(Unit::Rate, [1e3, 1e4])), "1k, 2k, 5k, 10k");
    }
}
