"""An embedding of what each box shows."""

import numpy as np

from wayside.core.arrays import Floats
from wayside.core.detections import Detections
from wayside.core.errors import UnreadableImage, WaysideError
from wayside.core.images import crop
from wayside.core.progress import note, track
from wayside.survey.survey import Survey


def embed_boxes(survey: Survey, detections: Detections, embedder_name: str) -> Floats:
    """A unit vector for each box. The boxes of a frame that cannot be read get the mean, which favours no match."""
    if survey.image_folder is None:
        raise WaysideError(f"{survey.folder}: has no images, so boxes cannot be compared by appearance. Use `rays`.")
    from wayside.models.embedder import load_embedder

    order = np.argsort(detections.frame, kind="stable")
    frames, openings = np.unique(detections.frame[order], return_index=True)
    embedded, vectors = [], []
    for frame, rows in track(zip(frames, np.split(order, openings)[1:], strict=True), "Embedding boxes", len(frames)):
        try:
            image = survey.read_image(frame)
        except UnreadableImage as error:
            note(f"Skipped: {error}")
            continue
        crops = [crop(image, xyxy, wraps=survey.is_panorama(frame)) for xyxy in detections.xyxy[rows]]
        embedded.append(rows)
        vectors.append(load_embedder(embedder_name).images(crops))
    known = np.concatenate(vectors) if vectors else np.zeros((0, 1))
    appearance = np.tile(known.sum(axis=0) / max(len(known), 1), (len(detections), 1))
    appearance[np.concatenate([order[:0], *embedded])] = known
    return appearance
