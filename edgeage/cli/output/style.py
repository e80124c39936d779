"""The colours and the font of every picture."""

from functools import lru_cache

from PIL import ImageFont

WITH_AGE = 80, 220, 140
WITHOUT_AGE = 255, 180, 60
FAINT = 150, 155, 165
REGION = 90, 180, 255
LIGHT = 240, 242, 245
DARK = 15, 18, 25
PANEL = *DARK, 205

font = lru_cache(maxsize=16)(ImageFont.load_default)
