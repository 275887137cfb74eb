//! The letters that stand for the columns, and where they go in the plot so that none hides another.

use serde::Serialize;

/// The room that a badge needs on the narrowest screen, in percent of the plot's width and height.
const WIDTH: f64 = 9.0;
const HEIGHT: f64 = 8.0;

/// In percent, from the left and from the top.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(super) struct Place {
    pub(super) x: f64,
    pub(super) y: f64,
}

pub(super) fn letter(index: usize) -> String {
    let own = char::from(b'A' + (index % 26) as u8);
    if index < 26 { own.to_string() } else { format!("{own}{}", index / 26 + 1) }
}

impl Place {
    fn overlaps(self, other: Self) -> bool {
        (self.x - other.x).abs() < WIDTH - 0.2 && (self.y - other.y).abs() < HEIGHT - 0.2
    }
}

/// For each point, the nearest place for its badge that hides no other badge, and no other point.
pub(super) fn spread(points: &[Place]) -> Vec<Place> {
    let mut steps: Vec<(i8, i8)> = (-11..=11).flat_map(|across| (-12..=12).map(move |down| (across, down))).collect();
    steps.sort_by_key(|&(across, down)| (i32::from(across).pow(2) + i32::from(down).pow(2), down.abs(), -across));
    let mut badges: Vec<Place> = Vec::new();
    for (index, point) in points.iter().enumerate() {
        let moved = |&(across, down): &(i8, i8)| Place {
            x: ((point.x + f64::from(across) * WIDTH) * 10.0).round() / 10.0,
            y: ((point.y + f64::from(down) * HEIGHT) * 10.0).round() / 10.0,
        };
        let is_free = |place: &Place| {
            let is_inside = (0.0..=100.0).contains(&place.x) && (0.0..=100.0).contains(&place.y);
            let other_points = points[..index].iter().chain(&points[index + 1..]);
            is_inside && other_points.chain(&badges).all(|other| !place.overlaps(*other))
        };
        badges.push(steps.iter().map(moved).find(is_free).unwrap_or(*point));
    }
    badges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_badge_hides_another(crowd in prop::collection::vec((0..4_u8, 0..4_u8), 1..20), corner in 0..97_u8) {
            let points: Vec<_> = crowd.iter().map(|(x, y)| Place { x: f64::from(corner + x), y: f64::from(*y) }).collect();
            let badges = spread(&points);
            for (index, badge) in badges.iter().enumerate() {
                prop_assert!(badges[..index].iter().all(|other| !badge.overlaps(*other)), "{badges:?}");
            }
        }
    }
}
