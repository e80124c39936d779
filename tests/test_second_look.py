"""The finer pass around small people, with a stand-in for the net that finds bright rectangles."""

import numpy as np
from scipy import ndimage

from edgeage.detection.second_look import with_second_look
from edgeage.media.picture import Picture
from edgeage.people.nets import PersonNets


class Rectangles(PersonNets):
    def __init__(self):
        self.searched = []

    def detect(self, picture, factor):
        self.searched.append((picture.pixels.shape[:2], factor))
        found = ndimage.find_objects(ndimage.label(picture.pixels[..., 0])[0])
        return np.float32([(x.start, y.start, x.stop, y.stop, 0.9) for y, x in found]).reshape(-1, 5)


def test_small_boxes_are_replaced_and_large_ones_kept():
    parent = 100, 100, 120, 170
    child = 124, 125, 138, 170
    at_the_edge = 0, 0, 15, 50
    large = 150, 60, 230, 300
    people = [parent, child, at_the_edge, large]
    pixels = np.zeros((480, 640, 3), np.uint8)
    for left, top, right, bottom in people:
        pixels[top:bottom, left:right] = 255
    first_look = np.float32([(100, 98, 138, 172, 0.6), (0, 0, 18, 56, 0.6), (*large, 0.8)])
    nets = Rectangles()
    found = with_second_look(nets, Picture(pixels, True), first_look, 2)
    assert sorted(map(tuple, found[:, :4].tolist())) == sorted(people)
    assert all(factor == 1 and height * width < 20_000 for (height, width), factor in nets.searched)


def test_nothing_is_searched_without_small_people_or_a_finer_scale():
    nets = Rectangles()
    picture = Picture(np.zeros((480, 640, 3), np.uint8), True)
    for row, factor in (((10, 10, 60, 200, 0.9), 2), ((10, 10, 20, 40, 0.9), 1)):
        assert with_second_look(nets, picture, np.float32([row]), factor).tolist() == np.float32([row]).tolist()
    assert nets.searched == []
