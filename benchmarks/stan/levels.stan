// The delta rule with a loss rate, stickiness and forgetting: sessions within subjects, and those within any sites.
// The parameters are in deltarule's order, with its default priors. Sessions are non-centred, and the rest centred.
data {
  int sites, subjects, sessions, trials;
  array[subjects] int site;
  array[sessions] int subject;
  array[sessions, trials] int second;
  array[sessions, trials] real reward;
  vector[5] centre;
}
parameters {
  vector[5] mu;
  vector<lower=0>[5] subject_sd, session_sd;
  vector<lower=0>[sites > 0 ? 5 : 0] site_sd;
  array[sites] vector[5] site_mean;
  array[subjects] vector[5] subject_mean;
  matrix[5, sessions] z;
}
model {
  mu ~ normal(centre, 1.5);
  subject_sd ~ std_normal();
  session_sd ~ std_normal();
  site_sd ~ std_normal();
  for (s in 1:sites) site_mean[s] ~ normal(mu, site_sd);
  for (s in 1:subjects) subject_mean[s] ~ normal(sites > 0 ? site_mean[site[s]] : mu, subject_sd);
  to_vector(z) ~ std_normal();
  for (s in 1:sessions) {
    vector[5] x = subject_mean[subject[s]] + session_sd .* z[:, s];
    real gain_rate = inv_logit(x[1]), temperature = exp(x[2]), loss_rate = inv_logit(x[3]), kept = inv_logit(-x[5]);
    array[2] real value = {0, 0}, habit = {-x[4], x[4]};
    vector[trials] logit;
    for (t in 1:trials) {
      int chosen = second[s, t] + 1;
      logit[t] = t == 1 ? 0 : fma(temperature, value[2] - value[1], habit[second[s, t - 1] + 1]);
      // Values stay between 0 and 1, so the reward gives the error's sign.
      value[chosen] = fma(reward[s, t] > 0 ? gain_rate : loss_rate, reward[s, t] - value[chosen], value[chosen]);
      value[3 - chosen] *= kept;
    }
    second[s] ~ bernoulli_logit(logit);
  }
}
