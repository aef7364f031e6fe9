// The two-step hybrid's log-likelihood alone, in scalars. Columns of theta: a1, beta1, a2, beta2, pi, w, lambda.
data {
  int subjects;
  int trials;
  array[subjects, trials] int first;
  array[subjects, trials] int second;
  array[subjects, trials] real reward;
}
parameters {
  array[subjects, 7] real theta;
}
model {
  for (s in 1:subjects) {
    array[2] real habit = rep_array(0.0, 2);
    array[4] real value = rep_array(0.0, 4);
    real planning = 0.4 * theta[s, 2] * theta[s, 6];  // 0.4 is the common transition's lead over the rare
    real repeating = theta[s, 2] * (1 - theta[s, 6]);
    real trace_weight = theta[s, 7] * (1 - theta[s, 3]);
    int last = 0;
    for (t in 1:trials) {
      int c = first[s, t];
      int e = second[s, t];
      real planned = fmax(value[3], value[4]) - fmax(value[1], value[2]);
      real lead = fma(planning, planned, fma(repeating, habit[2] - habit[1], theta[s, 5] * last));
      real surprise = reward[s, t] - value[e];
      target += log_inv_logit(c == 2 ? lead : -lead);
      target += log_inv_logit(theta[s, 4] * (value[e] - value[e % 2 == 1 ? e + 1 : e - 1]));
      habit[c] = fma(theta[s, 1], fma(trace_weight, surprise, value[e] - habit[c]), habit[c]);
      value[e] = fma(theta[s, 3], surprise, value[e]);
      last = 2 * c - 3;
    }
  }
}
