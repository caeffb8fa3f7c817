"""Find the face in photographs of several sizes. The argument is the width of the first."""

import sys

import cv2
import skimage.data
import tensorflow as tf
from mtcnn import MTCNN

tf.keras.utils.disable_interactive_logging()
detector = MTCNN()
portrait = skimage.data.astronaut()[:256, 100:356]
for number in range(6):
    width = int(sys.argv[1]) + 8 * number
    faces = detector.detect_faces(cv2.resize(portrait, (width, width)))
    print(width, [face["box"] for face in faces])
