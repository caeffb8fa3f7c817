import tensorflow as tf

team = []


def update():
    for weights in team:
        weights.assign_add(1.0)


for _ in range(5):
    team.append(tf.Variable(0.0))
    traced_update = tf.function(update)
    for _ in range(3):
        traced_update()
