import tensorflow as tf


class Agent:
    def __init__(self, start):
        self.weight = tf.Variable(start)

    def learn(self, target):
        self.weight.assign_add(0.1 * (target - self.weight))


def update_for(team):
    @tf.function
    def update(target):
        for agent in team:
            agent.learn(target)

    return update


agents = [Agent(float(start)) for start in range(4)]
teams = [agents[:1], agents[:2], agents[:3], agents, agents[1:]]
for team in teams:
    update = update_for(team)
    for _ in range(5):
        update(tf.constant(9.0))
print([f"{agent.weight.numpy():.2f}" for agent in agents])
