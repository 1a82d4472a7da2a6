"""What happens to a print between the press and the file. Each takes an RGB picture and an rng."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

BICUBIC = Image.Resampling.BICUBIC
LANCZOS = Image.Resampling.LANCZOS


def paper_of(picture):
    levels = np.percentile(np.asarray(picture).reshape(-1, 3), 85, axis=0)
    return tuple(levels.astype(int).tolist())


def turned(picture, degrees):
    return picture.rotate(degrees, BICUBIC, expand=True, fillcolor=paper_of(picture))


def scaled(picture, factor):
    return picture.resize([round(side * factor) for side in picture.size], LANCZOS)


def _places(picture):
    """Each pixel's x and y, from 0 to 1."""
    return np.meshgrid(np.linspace(0, 1, picture.width), np.linspace(0, 1, picture.height))


def _lit(picture, light):
    return Image.fromarray((np.asarray(picture) * np.atleast_3d(light)).clip(0, 255).astype("u1"))


def on_a_sheet(picture, rng, factor, colour=None):
    size = [round(side * factor) for side in picture.size]
    sheet = Image.new("RGB", size, colour or paper_of(picture))
    corner = rng.uniform(0.2, 0.8, 2) * np.subtract(size, picture.size)
    sheet.paste(picture, tuple(corner.astype(int).tolist()))
    return sheet


def on_a_page(picture, rng):
    """Among lines of text, a sixth of the page's area."""
    side = round(2.4 * max(picture.size))
    page = Image.new("RGB", (side, side * 4 // 3), paper_of(picture))
    font = ImageFont.load_default(side // 40)
    for top in range(side // 12, page.height - side // 12, side // 30):
        line = "".join(rng.choice(list("etaoinshrdlucm   "), 72))
        ImageDraw.Draw(page).text((side // 12, top), line, (45, 40, 35), font)
    corner = rng.uniform(0.2, 0.8, 2) * np.subtract(page.size, picture.size)
    page.paste(picture, tuple(corner.astype(int).tolist()))
    return page


def in_shadow(picture, rng):
    x, y = _places(picture)
    share = rng.random()
    return _lit(picture, 1 - 0.65 * (share * x + (1 - share) * y))


def stained(picture, rng):
    x, y = _places(picture)
    light = np.ones((*x.shape, 3))
    for _ in range(4):
        distance = np.hypot(x - rng.random(), y - rng.random()) / rng.uniform(0.12, 0.3)
        light *= 1 - np.clip(4 * (1 - distance), 0, 1)[..., None] * [0.25, 0.38, 0.55]
    return _lit(picture, light)


def washed(picture, rng):
    """Coloured by hand, in bands."""
    x, y = _places(picture)
    colours = rng.uniform(0.35, 1, (7, 3))
    return _lit(picture, colours[(3 * x + 3 * y + 0.4 * np.sin(9 * y)).astype(int) % 7])


def showing_through(picture, _):
    back = ImageOps.mirror(picture.convert("L")).rotate(180).filter(ImageFilter.GaussianBlur(1.5))
    return _lit(picture, 0.65 + 0.35 * np.asarray(back) / np.max(back))


def worn(picture, rng):
    picture = picture.copy()
    paper = paper_of(picture)
    draw = ImageDraw.Draw(picture)
    for _ in range(14):
        centre = rng.random(2) * picture.size
        radius = rng.uniform(0.01, 0.05) * picture.width
        draw.ellipse([*(centre - radius), *(centre + radius)], paper)
    draw.line([0, rng.random() * picture.height, picture.width, picture.height / 2], paper, 4)
    return picture


def scribbled(picture, rng):
    picture = picture.copy()
    corners = rng.random((7, 2)) * picture.size
    ImageDraw.Draw(picture).line(corners.ravel().tolist(), (20, 15, 40), picture.width // 150 + 1)
    return picture


def noisy(picture, rng):
    grain = rng.normal(0, 14, (picture.height, picture.width, 1))
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))


def compressed(picture, _):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=10)
    return Image.open(file).convert("RGB")


def bitonal(picture, _):
    grey = picture.convert("L")
    middle = np.percentile(np.asarray(grey), [2, 90]).mean()
    return grey.point(lambda level: 255 * (level > middle)).convert("RGB")


def at_a_slant(picture, rng):
    """Photographed from the side."""
    picture = ImageOps.expand(picture, picture.width // 12, paper_of(picture))
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) + rng.uniform(-0.04, 0.04, (4, 2))
    quad = (corners * picture.size).ravel().tolist()
    paper = paper_of(picture)
    return picture.transform(picture.size, Image.Transform.QUAD, quad, BICUBIC, fillcolor=paper)


def cut(picture, left, top, right, bottom):
    return picture.crop((np.multiply([left, top, right, bottom], picture.size * 2)).tolist())


def everything(picture, rng):
    moved = turned(ImageOps.mirror(cut(picture, 0.2, 0, 1, 1)), 100)
    return on_a_sheet(stained(moved, rng), rng, 1.2, (12, 12, 12))


# These leave the print in line with its twin, so `gpuhaus pairs` should find it too.
IN_LINE = {
    "as scanned": lambda p, _: p,
    "in shadow": in_shadow,
    "stained": stained,
    "coloured": washed,
    "showing through": showing_through,
    "in a dark border": lambda p, rng: on_a_sheet(p, rng, 1.25, (12, 12, 12)),
    "on a white lid": lambda p, rng: on_a_sheet(p, rng, 1.6, (252, 252, 252)),
    "small on a bare sheet": lambda p, rng: on_a_sheet(p, rng, 4),
    "faint": lambda p, _: p.point(lambda level: 190 + level // 5),
    "negative": lambda p, _: ImageOps.invert(p),
    "black and white": bitonal,
    "noisy": noisy,
    "JPEG quality 10": compressed,
    "worn and cracked": worn,
}
ALTERATIONS = IN_LINE | {
    "turned 15 degrees": lambda p, _: turned(p, 15),
    "turned 90 degrees": lambda p, _: turned(p, 90),
    "mirrored": lambda p, _: ImageOps.mirror(p),
    "a quarter of the scale": lambda p, _: scaled(p, 0.25),
    "four times the scale": lambda p, _: scaled(p, 4),
    "stretched by a tenth": lambda p, _: p.resize((p.width * 11 // 10, p.height), LANCZOS),
    "at a slant": at_a_slant,
    "a quarter cut off": lambda p, _: cut(p, 0.25, 0, 1, 1),
    "half cut off": lambda p, _: cut(p, 0, 0, 1, 0.5),
    "scribbled on": scribbled,
    "on a page of text": on_a_page,
    "cut, mirrored, turned, stained and bordered": everything,
}
