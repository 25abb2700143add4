//! Estimates with 95% intervals.

use std::ops::{Add, Sub};

use selftest_protocol::sample::{Sample, Window};

use crate::report::metrics::{Metric, Number};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// The median, between two order statistics. It assumes nothing about the noise, and needs six values.
    pub fn median(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = values.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();

        // The count of values below the true median is binomial. Each end may be wrong 2.5% of the time.
        let (mut chance, mut tail, mut left_out) = (0.5_f64.powi(count as i32), 0.0, None);
        for below in 0..count {
            tail += chance;
            if tail > 0.025 {
                break;
            }
            left_out = Some(below);
            chance *= (count - below) as f64 / (below + 1) as f64;
        }
        let (low, high) = (*sorted.get(left_out?)?, *sorted.get(count - 1 - left_out?)?);
        Some(Self { value: sorted.get((count - 1) / 2)?.midpoint(*sorted.get(count / 2)?), low, high })
    }

    /// A quantity's total over the kernels' total, with a t interval from how the windows differ. It needs two.
    pub fn per_kernel(windows: &[Window], quantity: impl Fn(&Window) -> f64) -> Option<Self> {
        let (count, t) = (windows.len() as f64, t_quantile(windows.len().checked_sub(1)?)?);
        let kernels: f64 = windows.iter().map(|window| window.kernels as f64).sum();
        let value = windows.iter().map(&quantity).sum::<f64>() / kernels;
        let squares: f64 =
            windows.iter().map(|window| (quantity(window) - value * window.kernels as f64).powi(2)).sum();
        let margin = t * (squares * count / (count - 1.0)).sqrt() / kernels;
        Some(Self { value, low: value - margin, high: value + margin })
    }

    /// A proportion, with Wilson's interval. It needs one case.
    pub fn share(hits: u64, cases: u64) -> Option<Self> {
        const Z_SQUARED: f64 = 1.96 * 1.96;
        let (hits, cases) = (hits as f64, Some(cases as f64).filter(|cases| *cases > 0.0)?);
        let margin = (Z_SQUARED * (hits * (cases - hits) / cases + Z_SQUARED / 4.0)).sqrt();
        let end = |margin: f64| ((hits + Z_SQUARED / 2.0 + margin) / (cases + Z_SQUARED)).clamp(0.0, 1.0);
        Some(Self { value: hits / cases, low: end(-margin), high: end(margin) })
    }

    pub fn metric(self) -> Option<Metric> {
        Some(Metric {
            value: Number::finite(self.value)?,
            low: Number::finite(self.low),
            high: Number::finite(self.high),
        })
    }

    /// Applies a function that never decreases.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self { value: function(self.value), low: function(self.low), high: function(self.high) }
    }
}

/// The margins add up, which errs on the wide side.
impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, low: self.low + other.low, high: self.high + other.high }
    }
}

impl Sub for Estimate {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { value: -other.value, low: -other.high, high: -other.low }
    }
}

/// Student's t at 97.5%. Past the table its last entry stands, which errs on the wide side.
pub fn t_quantile(degrees_of_freedom: usize) -> Option<f64> {
    const TABLE: [f64; 15] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145,
        2.131,
    ];
    TABLE.get(degrees_of_freedom.min(TABLE.len()).checked_sub(1)?).copied()
}

/// Cuts a series into at most `parts` windows with about as many kernels each, and none without.
pub fn windows(series: &[Sample], parts: u64) -> Vec<Window> {
    let (Some(&first), Some(&last)) = (series.first(), series.last()) else { return Vec::new() };
    let kernels = (last - first).kernels;
    let cut =
        |part| series.iter().find(|sample| (**sample - first).kernels >= kernels * part / parts).copied();
    let mut cuts: Vec<Sample> =
        (0..parts).filter_map(cut).filter(|cut| cut.kernels < last.kernels).chain([last]).collect();
    cuts.dedup_by_key(|cut| cut.kernels);
    cuts.iter().zip(cuts.iter().skip(1)).map(|(from, to)| *to - *from).collect()
}

#[cfg(test)]
mod tests {
    use selftest_protocol::memory::Memory;

    use super::*;

    fn series(points: &[(u64, u64)]) -> Vec<Sample> {
        points
            .iter()
            .map(|&(kernels, bytes)| Sample {
                kernels,
                memory: Memory { bytes, droppable_bytes: 0 },
                ..Sample::default()
            })
            .collect()
    }

    #[test]
    fn the_median_interval_has_the_textbook_ranks() {
        let ranks = |count: u32| {
            Estimate::median((1..=count).rev().map(f64::from)).map(|it| (it.low, it.value, it.high))
        };
        assert_eq!(ranks(0), None);
        assert_eq!(ranks(5), None);
        assert_eq!(ranks(6), Some((1.0, 3.5, 6.0)));
        assert_eq!(ranks(9), Some((2.0, 5.0, 8.0)));
        assert_eq!(ranks(20), Some((6.0, 10.5, 15.0)));
    }

    #[test]
    fn a_share_has_the_textbook_wilson_interval() {
        let Estimate { value, low, high } = Estimate::share(81, 263).unwrap();
        assert_eq!([value, low, high].map(|end| (end * 1e4).round()), [3080.0, 2553.0, 3662.0]);
        assert_eq!(Estimate::share(0, 0), None);
    }

    #[test]
    fn one_preempted_round_moves_nothing() {
        let estimate = Estimate::median([10.0, 11.0, 9.0, 10.0, 5000.0, 10.0, 11.0, 9.0, 10.0]).unwrap();
        assert_eq!(estimate, Estimate { value: 10.0, low: 9.0, high: 11.0 });
    }

    #[test]
    fn equal_windows_give_the_textbook_t_interval() {
        // Rates of 1, 2 and 3: mean 2, standard error 1 / sqrt(3).
        let windows = windows(&series(&[(0, 0), (10, 10), (20, 30), (30, 60)]), 3);
        let estimate = Estimate::per_kernel(&windows, |window| window.growth_bytes as f64).unwrap();
        assert_eq!(estimate.value, 2.0);
        assert!((estimate.high - 2.0 - 4.303 / 3_f64.sqrt()).abs() < 1e-9);
        assert_eq!(Estimate::per_kernel(&windows[..1], |_| 0.0), None);
    }

    #[test]
    fn windows_lose_nothing_across_stalls() {
        let windows = windows(&series(&[(0, 0), (0, 1), (2, 2), (2, 3), (4, 4), (4, 9)]), 8);
        assert_eq!(
            windows.iter().map(|window| (window.kernels, window.growth_bytes)).collect::<Vec<_>>(),
            [(2, 2), (2, 7)]
        );
        assert!(super::windows(&series(&[(5, 0), (5, 1)]), 8).is_empty());
    }
}
