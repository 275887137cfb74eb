//! How strongly pairs of samples say that a mean got worse.
//!
//! The evidence is the wealth of a gambler who starts with 1, and bets on each pair that the candidate's half is the
//! worse one. Where it is not, the game is at best fair. So the wealth ever reaches `1/alpha` with a chance of at most
//! `alpha`, however long one goes on drawing (Ville's inequality).
//!
//! Nobody knows the best stake beforehand, so the wealth is split among four gamblers, from timid to bold.

use super::Z_POWER;

/// For a bet on signs: each gambler's share of the wealth, and their stake for a pair of the usual size. The timid
/// ones find a slight shift in noisy scores, and the bold ones a steady fall in a few cases.
const GAMBLERS_ON_SIGNS: [(f64, f64); 4] = [(0.42, 0.2), (0.42, 0.4), (0.08, 1.0), (0.08, 2.5)];
/// For a bet on a bounded mean: each share, and the part of their wealth that the least harmful pair would take.
const GAMBLERS_ON_A_MEAN: [(f64, f64); 4] = [(0.1, 0.15), (0.2, 0.4), (0.3, 0.7), (0.4, 0.95)];
/// The stakes suit passes with this many pairs that differ. With more, the timid gamblers look for slighter shifts.
const USUAL_PAIRS: f64 = 100.0;
const TIMID_GAMBLERS: usize = 2;

/// How much worse the candidate's half of a pair is, and how much of that is tolerated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Harm {
    pub(crate) amount: f64,
    pub(crate) tolerated: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Bet {
    /// The greatest harm that a pair can have, where the bet is on a bounded mean.
    bound: Option<f64>,
    /// The logarithm of what each gambler has made of their share.
    growth: [f64; 4],
    /// Of the pairs so far that differ: their number, and the sum of their squared harms.
    differing: u32,
    squares: f64,
    /// The sum of all harm beyond what is tolerated.
    excess: f64,
}

impl Bet {
    /// Fair where nothing has changed, since each pair's halves could then as well be swapped. Each pair multiplies
    /// the wealth by `exp(λd) / cosh(λd)`. It shows that there is harm, and not that it is more than is tolerated.
    pub(crate) fn on_signs() -> Self {
        Self::default()
    }

    /// Fair wherever the mean harm is at most what is tolerated, however it is spread. Each pair multiplies the
    /// wealth by `1 + λd`, as in Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting".
    pub(crate) fn on_a_mean_bounded_by(bound: f64) -> Self {
        Self { bound: Some(bound), ..Self::default() }
    }

    /// Bets on one pair of each case. Cases differ, so only a whole pass says something about the suite's mean.
    pub(crate) fn add_pass(&mut self, harms: &[Harm]) {
        let differing = || harms.iter().filter(|harm| harm.amount != 0.0);
        self.differing = self.differing.saturating_add(differing().count() as u32);
        self.squares += differing().map(|harm| harm.amount.powi(2)).sum::<f64>();
        self.excess += harms.iter().map(|harm| harm.amount - harm.tolerated).sum::<f64>();

        // A bet on signs may look at the sizes of the very pairs that it is on. One on a mean may not.
        let pairs = if self.bound.is_some() { harms.len() } else { differing().count() };
        let caution = (USUAL_PAIRS / pairs.max(1) as f64).sqrt().min(1.0);
        for (index, (_, stake)) in self.gamblers().into_iter().enumerate() {
            let stake = if index < TIMID_GAMBLERS { stake * caution } else { stake };
            self.growth[index] += harms.iter().map(|harm| self.growth_from(*harm, stake)).sum::<f64>();
        }
    }

    fn gamblers(&self) -> [(f64, f64); 4] {
        if self.bound.is_some() { GAMBLERS_ON_A_MEAN } else { GAMBLERS_ON_SIGNS }
    }

    fn growth_from(&self, Harm { amount, tolerated }: Harm, stake: f64) -> f64 {
        if let Some(bound) = self.bound {
            return (stake * (amount.max(-bound) - tolerated) / (bound + tolerated)).ln_1p();
        }
        if self.differing == 0 {
            return 0.0;
        }
        let usual_size = (self.squares / f64::from(self.differing)).sqrt();
        let bet = stake * amount / usual_size;
        // This is `bet - ln(cosh(bet))`, in a form that cannot overflow.
        std::f64::consts::LN_2 + 2.0 * bet.min(0.0) - (-2.0 * bet.abs()).exp().ln_1p()
    }

    /// The e-value: the gamblers' wealth together.
    pub(crate) fn evidence(&self) -> f64 {
        self.gamblers().into_iter().zip(self.growth).map(|((share, _), growth)| share * growth.exp()).sum()
    }

    /// Whether the pairs so far are worse than is tolerated, if only by chance.
    pub(crate) fn leans_to_harm(&self) -> bool {
        self.excess > 0.0
    }

    /// Whether any gambler would reach the bar, were the pairs so far repeated this many times.
    pub(crate) fn would_reach(&self, bar: f64, times: f64) -> bool {
        self.gamblers().into_iter().zip(self.growth).any(|((share, _), growth)| share.ln() + growth * times >= bar.ln())
    }

    /// The least mean harm that a bet on signs would show four times in five. It has to be plain enough in the
    /// first pass for more to be drawn, and to reach the bar by the last.
    pub(crate) fn visible_harm(deviation: f64, pairs: u32, least: f64, most_pairs: u32, bar: f64) -> f64 {
        let [(share, _), ..] = GAMBLERS_ON_SIGNS;
        // The deviation is itself estimated from the pairs, and may have come out low.
        let deviation = deviation * (1.0 + Z_POWER / f64::from(2 * pairs.max(1)).sqrt());
        let harm_to_reach = |wealth: f64, pairs: u32| {
            let standard_errors = (2.0 * (wealth / share).ln().max(0.0)).sqrt() + Z_POWER;
            standard_errors * deviation / f64::from(pairs.max(1)).sqrt()
        };
        harm_to_reach(least, pairs).max(harm_to_reach(bar, most_pairs))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn evidence_of(mut bet: Bet, amounts: impl Iterator<Item = f64>, tolerated: f64) -> f64 {
        bet.add_pass(&amounts.map(|amount| Harm { amount, tolerated }).collect::<Vec<_>>());
        bet.evidence()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_bet_on_signs_is_fair_over_all_ways_to_swap_the_pairs(
            sizes in prop::collection::vec(0.0..50.0_f64, 1..8),
            tolerated in prop_oneof![Just(0.0), 0.0..5.0],
        ) {
            let ways = 1_u32 << sizes.len();
            let evidence = |swaps: u32| {
                let amounts = sizes.iter().zip(0..).map(|(size, at)| if swaps >> at & 1 == 1 { -size } else { *size });
                evidence_of(Bet::on_signs(), amounts, tolerated)
            };
            prop_assert!((0..ways).map(evidence).sum::<f64>() / f64::from(ways) <= 1.0 + 1e-9);
        }

        #[test]
        fn a_bet_on_a_mean_is_fair_however_skewed_the_harm(often in 0.0..1.0_f64, seldom in -1.0..0.0_f64, rarity in 0.0..0.5_f64) {
            let tolerated = (often * (1.0 - rarity) + seldom * rarity).max(0.0);
            let evidence = |amount: f64| evidence_of(Bet::on_a_mean_bounded_by(1.0), [amount].into_iter(), tolerated);
            prop_assert!(evidence(often) * (1.0 - rarity) + evidence(seldom) * rarity <= 1.0 + 1e-9);
        }
    }
}
