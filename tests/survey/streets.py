"""Small surveys with known truth, written the way users' tools write them."""

import laspy
import numpy as np
import pandas as pd
from PIL import ExifTags, Image
from scipy.ndimage import gaussian_filter

from wayside.core.cameras import Equirectangular, Pinhole
from wayside.core.rotations import from_angles
from wayside.survey.whu_labels import CLASSES

PANORAMA = Equirectangular(width=4000, height=2000)
PANORAMA_TOML = '[cameras.top]\nmodel = "equirectangular"\nwidth = 4000\nheight = 2000\n'
SMALL = Pinhole(width=320, height=240, fx=200, fy=200, cx=160, cy=120)
SMALL_TOML = '[cameras.side]\nmodel = "pinhole"\nwidth = 320\nheight = 240\nfx = 200\nfy = 200\ncx = 160\ncy = 120\n'
POSES = "image,x,y,z,heading,pitch,roll\na.jpg,0,0,2,90,1,-2\nb.jpg,5.5,0.25,2,91,0,0\nc.jpg,11,0,2,92,0,0\n"
BOXES = "image,category,x1,y1,x2,y2\na.jpg,traffic_sign,10,20,30,40\n"


def write(folder, **files):
    """Keyword names stand for file names, with the last "_" as the dot."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(text, encoding="utf-8")
    return folder


def plain(folder, **files):
    return write(folder, **{"survey_toml": PANORAMA_TOML, "poses_csv": POSES, "detections_csv": BOXES} | files)


def write_las(path, xyz, crs=None, vlrs=(), **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = laspy.LasHeader(version="1.4", point_format=6 if crs else 0)
    header.offsets, header.scales = xyz.min(axis=0).round(), [0.001] * 3
    header.vlrs.extend(vlrs)
    if crs:
        header.add_crs(crs)
    header.add_extra_dims([laspy.ExtraBytesParams(name, "u2") for name in fields if name != "intensity"])
    cloud = laspy.LasData(header)
    cloud.xyz = xyz
    for name, values in fields.items():
        cloud[name] = values
    cloud.write(path)


def photo(path, latitude=None, longitude=None, *, size=(64, 32), second=0, gps=None, tags=None, xmp=b""):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.DateTimeOriginal: f"2024:05:24 10:00:{second:02}"} | (tags or {})
    )
    if latitude is not None:
        place = {1: "NS"[latitude < 0], 2: (abs(latitude), 0, 0), 3: "EW"[longitude < 0], 4: (abs(longitude), 0, 0)}
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(place | (gps or {}))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (second, 90, 90)).save(path, exif=exif, xmp=xmp)


class Street:
    """A drive past small plates, on a road that bends by `bend_deg`, with the vehicle pitching and rolling."""

    def __init__(self, bend_deg=70, origin=(0, 0, 0), stations=20):
        random = np.random.default_rng(1)
        heading = 80 + np.linspace(0, bend_deg, stations)
        ahead = np.column_stack([np.sin(np.radians(heading)), np.cos(np.radians(heading)), np.zeros(stations)])
        road = np.cumsum(5 * ahead, axis=0) + origin
        self.positions = road + np.array([0, 0, 2])
        self.angles = np.column_stack([heading, random.normal(0, 3, (stations, 2))])
        beside = np.cross(ahead, (0, 0, 1)) * random.choice([-1, 1], (stations, 1))
        self.plates = np.vstack(
            [road + beside * random.uniform(4, 9, (stations, 1)) + 2 * turn * ahead for turn in (-1, 1)]
        ) + np.outer(random.uniform(2, 6, 2 * stations), (0, 0, 1))
        ground = (road[:, None] + random.uniform(-10, 10, (stations, 250, 3)) * (1, 1, 0)).reshape(-1, 3)
        self.points = np.vstack([ground, (self.plates[:, None] + random.uniform(-0.2, 0.2, (60, 3))).reshape(-1, 3)])
        self.images = [f"{station:04}.jpg" for station in range(stations)]

    def boxes(self):
        rows = []
        for image, position, rotation in zip(self.images, self.positions, from_angles(*self.angles.T), strict=True):
            for plate in np.flatnonzero((range_m := np.linalg.norm(self.plates - position, axis=1)) < 20):
                centre = PANORAMA.project((self.plates[[plate]] - position) @ rotation)[0]
                half = 0.3 / range_m[plate] * PANORAMA.pixels_per_radian
                rows.append([image, CLASSES[plate % 4], *(centre - half), *(centre + half), plate])
        return pd.DataFrame(rows, columns=["image", "category", "x1", "y1", "x2", "y2", "id"])

    def save(self, folder, *, positions=None, angles=None, points=None, toml="", cloud=True):
        values = [self.positions if positions is None else positions, self.angles if angles is None else angles]
        poses = pd.DataFrame(np.hstack(values), self.images, ["x", "y", "z", "heading", "pitch", "roll"])
        plain(
            folder,
            survey_toml=toml + PANORAMA_TOML,
            poses_csv=poses.to_csv(index_label="image"),
            detections_csv=self.boxes().to_csv(index=False),
        )
        if cloud:
            write_las(folder / "clouds" / "street.laz", self.points if points is None else points)
        return folder


def wall_survey(folder, heading_error_deg=0):
    """A camera that drives along +x and looks sideways, as it is meant to, at a blotchy wall 8 m to its left."""
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(400, 800)), 2.5)
    texture = (128 + 60 * texture / texture.std()).clip(0, 255).astype(np.uint8)
    rays = SMALL.rays(np.mgrid[:240, :320][::-1].reshape(2, -1).T + 0.5) @ from_angles(np.zeros(1))[0].T
    rows = ["image,x,y,z,heading,pitch,roll"]
    (folder / "images").mkdir(parents=True)
    for station in range(4):
        x, _, z = (np.array([2 * station, 0, 2]) + rays * 8 / rays[:, 1:2]).T
        pixels = texture[(z * 25 + 150).astype(int), (x * 25 + 300).astype(int)].reshape(240, 320)
        Image.fromarray(pixels).save(folder / "images" / f"{station}.png")
        rows.append(f"{station}.png,{2 * station},0,2,{heading_error_deg},0,0")
    across, up = np.mgrid[-8:15:0.15, 0:8:0.15].reshape(2, -1)
    wall, road = np.column_stack([across, 0 * up + 8, up]), np.column_stack([across, up, 0 * up])
    write_las(folder / "clouds" / "wall.laz", np.vstack([wall, road]))
    return write(folder, survey_toml=SMALL_TOML + '[poses]\nheadings = "written"\n', poses_csv="\n".join(rows))
