"""DEVICE MAP STEPS ENVS...: prints the steps a second of JaxMARL's SMAX under random legal actions, for each batch."""

import sys
import time

import jax
import jax.numpy as jnp
from jaxmarl import make
from jaxmarl.environments.smax import map_name_to_scenario

device, name, steps, batches = sys.argv[1], sys.argv[2], int(sys.argv[3]), map(int, sys.argv[4:])
jax.config.update("jax_default_device", jax.devices(device)[0])
env = make("HeuristicEnemySMAX", scenario=map_name_to_scenario(name))


def one_step(key, state):
    legal, (step_key, *keys) = env.get_avail_actions(state), jax.random.split(key, 1 + len(env.agents))
    actions = {a: jax.random.categorical(k, jnp.log(legal[a])) for a, k in zip(env.agents, keys, strict=True)}
    obs, state, *_ = env.step(step_key, state, actions)
    return obs, state


@jax.jit
def play(carry, key):
    """One compiled scan, its fastest form. Carrying the observations keeps them from being optimised away."""

    def batch_step(carry, key):
        return jax.vmap(one_step)(jax.random.split(key, len(carry[0]["world_state"])), carry[1]), None

    return jax.lax.scan(batch_step, carry, jax.random.split(key, steps))[0]


for envs in batches:
    carry, rates = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), envs)), []
    for repeat in range(4):
        began = time.perf_counter()
        carry = jax.block_until_ready(play(carry, jax.random.key(repeat)))
        rates.append(envs * steps / (time.perf_counter() - began))
    print(round(max(rates[1:])))
