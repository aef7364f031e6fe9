// Three options, a racer for each ordered pair, and contaminants. Scalars throughout, and no logarithm but the last.
data {
  int subjects;
  int trials;
  array[subjects, trials] int choice;
  array[subjects, trials] real reward;
  array[subjects, trials] real rt;
}
transformed data {
  array[3, 2] int rivals = {{2, 3}, {1, 3}, {1, 2}};
  array[subjects, trials] real stray;
  for (s in 1:subjects) for (t in 1:trials) stray[s, t] = 0.75 / (1 + rt[s, t] / 4)^4 / 3;
}
parameters {
  // learning_rate, difference_weight, sum_weight, urgency, threshold, non_decision_time, contaminant
  array[subjects, 7] real theta;
}
model {
  for (s in 1:subjects) {
    real threshold = theta[s, 5];
    real twice = 2 * threshold;
    real own_weight = theta[s, 3] + theta[s, 2];
    real rival_weight = theta[s, 3] - theta[s, 2];
    real kept = (1 - theta[s, 7]) * threshold / sqrt(2 * pi());
    array[3] real value = rep_array(0, 3);
    array[3] real own = rep_array(theta[s, 4], 3);
    array[3] real rival = rep_array(0, 3);
    array[trials] real density;
    for (t in 1:trials) {
      int c = choice[s, t];
      real time = rt[s, t] - theta[s, 6];
      real product = 0;
      if (time > 0) {
        real root = sqrt(time);
        real near = threshold / root;
        product = kept / (time * root);
        for (i in 1:3) {
          real first = own[i] + rival[rivals[i, 1]];
          real second = own[i] + rival[rivals[i, 2]];
          real a = first * root;
          real b = second * root;
          real za = a - near;
          real zb = b - near;
          real done_a = Phi(za) + exp(twice * first) * Phi(-a - near);
          real done_b = Phi(zb) + exp(twice * second) * Phi(-b - near);
          product *= i == c ? exp(-0.5 * square(za)) * done_b + exp(-0.5 * square(zb)) * done_a : 1 - done_a * done_b;
        }
      }
      density[t] = product + theta[s, 7] * stray[s, t];
      value[c] += theta[s, 1] * (reward[s, t] - value[c]);
      own[c] = theta[s, 4] + own_weight * value[c];
      rival[c] = rival_weight * value[c];
    }
    target += log(density);
  }
}
