// The two-armed delta rule with hBayesDM's priors, non-centred, with one vectorised likelihood call a subject.
data {
  int subjects;
  int trials;
  array[subjects, trials] int second;  // 1 if the second arm was chosen
  array[subjects, trials] real reward;
}
parameters {
  vector[2] centre;
  vector<lower=0>[2] spread;
  matrix[subjects, 2] z;
}
transformed parameters {
  vector[subjects] rate = Phi_approx(centre[1] + spread[1] * z[:, 1]);
  vector[subjects] temperature = 5 * Phi_approx(centre[2] + spread[2] * z[:, 2]);
}
model {
  centre ~ std_normal();
  spread ~ normal(0, 0.2);
  to_vector(z) ~ std_normal();
  for (s in 1:subjects) {
    array[2] real value = {0, 0};
    vector[trials] lead;
    for (t in 1:trials) {
      int c = second[s, t] + 1;
      lead[t] = value[2] - value[1];
      value[c] += rate[s] * (reward[s, t] - value[c]);
    }
    second[s] ~ bernoulli_logit(temperature[s] * lead);
  }
}
