// The log-likelihood alone of learning with diffusion. Columns of theta: a, tau, v, alpha.
data {
  int subjects;
  int trials;
  array[subjects, trials] int pair;
  array[subjects, trials] int choice;
  array[subjects, trials] real feedback;
  array[subjects] vector[trials] rt;
}
parameters {
  array[subjects, 4] real theta;
}
model {
  for (s in 1:subjects) {
    array[3, 2] real value = rep_array(0.5, 3, 2);
    vector[trials] drift;  // towards the boundary that was reached, so that one call scores every trial
    for (t in 1:trials) {
      int p = pair[s, t];
      int c = choice[s, t];
      drift[t] = theta[s, 3] * (value[p, c] - value[p, 3 - c]);
      value[p, c] = fma(theta[s, 4], feedback[s, t] - value[p, c], value[p, c]);
    }
    target += wiener_lpdf(rt[s] | theta[s, 1], theta[s, 2], 0.5, drift);
  }
}
