// The log-likelihood of igt_orl.stan as Stan models are usually written: with vectors, and categorical_logit.
// Columns of theta: Arew, Apun, K, betaF, betaP.
data {
  int subjects;
  int trials;
  array[subjects, trials] int deck;
  array[subjects, trials] real outcome;
}
parameters {
  array[subjects, 5] real theta;
}
model {
  for (s in 1:subjects) {
    vector[4] value = rep_vector(0, 4);
    vector[4] frequency = rep_vector(0, 4);
    vector[4] habit = rep_vector(0, 4);
    real kept = 3 ^ (-theta[s, 3]);
    for (t in 1:trials) {
      int c = deck[s, t];
      int won = (outcome[s, t] > 0) - (outcome[s, t] < 0);
      real own = theta[s, won >= 0 ? 1 : 2];
      real own_frequency = frequency[c] + own * (won - frequency[c]);
      target += categorical_logit_lpmf(c | value + theta[s, 4] * frequency + theta[s, 5] * habit);
      frequency += theta[s, won >= 0 ? 2 : 1] * (-won / 3.0 - frequency);
      frequency[c] = own_frequency;
      value[c] += own * (outcome[s, t] - value[c]);
      habit[c] = 1;
      habit *= kept;
    }
  }
}
