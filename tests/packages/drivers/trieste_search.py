"""Bayesian optimisation with the sum of two acquisition functions."""

import gpflow
import tensorflow as tf
from trieste.acquisition import ExpectedImprovement, NegativeLowerConfidenceBound, Sum
from trieste.acquisition.optimizer import generate_random_search_optimizer
from trieste.acquisition.rule import EfficientGlobalOptimization
from trieste.bayesian_optimizer import BayesianOptimizer
from trieste.models.gpflow import GaussianProcessRegression
from trieste.objectives import BRANIN_SEARCH_SPACE, scaled_branin
from trieste.objectives.utils import mk_observer
from trieste.observer import OBJECTIVE

tf.keras.utils.set_random_seed(0)
observer = mk_observer(scaled_branin)
data = observer(BRANIN_SEARCH_SPACE.sample(5))
model = GaussianProcessRegression(gpflow.models.GPR(data.astuple(), gpflow.kernels.Matern52()))
acquisition = Sum(ExpectedImprovement().using(OBJECTIVE), NegativeLowerConfidenceBound().using(OBJECTIVE))
rule = EfficientGlobalOptimization(acquisition, generate_random_search_optimizer(100))
result = BayesianOptimizer(observer, BRANIN_SEARCH_SPACE).optimize(6, data, model, rule, track_state=False)
print(result.try_get_final_dataset().observations.numpy().min().round(3))
