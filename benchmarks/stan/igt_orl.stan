// Outcome-representation learning with hBayesDM's priors, non-centred. Scalars, since small vectors cost Stan more.
data {
  int subjects;
  int trials;
  array[subjects] int length;
  array[subjects, trials] int deck;
  array[subjects, trials] real outcome;
}
parameters {
  vector[5] centre;
  vector<lower=0>[5] spread;
  matrix[subjects, 5] z;
}
transformed parameters {
  vector[subjects] gain_rate = Phi_approx(centre[1] + spread[1] * z[:, 1]);
  vector[subjects] loss_rate = Phi_approx(centre[2] + spread[2] * z[:, 2]);
  vector[subjects] decay = 5 * Phi_approx(centre[3] + spread[3] * z[:, 3]);
  vector[subjects] frequency_weight = centre[4] + spread[4] * z[:, 4];
  vector[subjects] habit_weight = centre[5] + spread[5] * z[:, 5];
}
model {
  centre ~ std_normal();
  spread[1:3] ~ normal(0, 0.2);
  spread[4:5] ~ cauchy(0, 1);
  to_vector(z) ~ std_normal();
  for (s in 1:subjects) {
    array[4] real value = rep_array(0.0, 4);
    array[4] real frequency = rep_array(0.0, 4);
    array[4] real habit = rep_array(0.0, 4);
    vector[4] logits;
    real kept = 3 ^ (-decay[s]);
    real fresh_habit = habit_weight[s] * kept;
    for (t in 1:length[s]) {
      int c = deck[s, t];
      real own = outcome[s, t] >= 0 ? gain_rate[s] : loss_rate[s];
      real other = outcome[s, t] >= 0 ? loss_rate[s] : gain_rate[s];
      int won = (outcome[s, t] > 0) - (outcome[s, t] < 0);
      for (k in 1:4) {
        logits[k] = fma(frequency_weight[s], frequency[k], value[k] + habit[k]);
        frequency[k] = k == c ? fma(own, won - frequency[k], frequency[k])
                              : fma(other, -won / 3.0 - frequency[k], frequency[k]);
        habit[k] = k == c ? fresh_habit : habit[k] * kept;
      }
      target += logits[c] - log_sum_exp(logits);
      value[c] = fma(own, outcome[s, t] - value[c], value[c]);
    }
  }
}
