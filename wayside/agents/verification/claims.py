"""Rules that set what the pictures say of an attribute against the measurements, and against logic."""

from collections.abc import Iterator

from wayside.agents.verification.case import Case, Verdict

SIGMAS = 2.0
LEAST_POINTS = 30
ROUND_SHAPES = {"circle", "triangle", "octagon", "diamond"}
OBLONG = 1.7


def measured_claims(case: Case) -> Iterator[tuple[str, Verdict]]:
    """Such as "upright" against the lean, and "reflective" against the intensity."""
    for name, attribute in case.category.attributes.items():
        rule, finding = attribute.measured, case.asset.attributes.get(name)
        measurement = case.asset.measurements.get(rule.by) if rule else None
        if not (rule and measurement and finding and finding.value in (rule.below, rule.above)):
            continue
        if abs(measurement.value - rule.limit) > SIGMAS * (measurement.sigma or 0):
            agrees = finding.value == (rule.above if measurement.value > rule.limit else rule.below)
            measured = f"the measured {rule.by} of {measurement.value:.2f}"
            yield name, _verdict(agrees, name, finding.value, measured)


def shape_claim(case: Case) -> Iterator[tuple[str, Verdict]]:
    finding, asset = case.asset.attributes.get("shape"), case.asset
    sides = [asset.measurements.get(name) for name in ("width_m", "height_m")]
    sides_m = [side.value for side in sides if side and side.sigma is not None and side.value > 0]
    dense = (asset.measured("point_count") or 0) >= LEAST_POINTS
    if finding and finding.value in ROUND_SHAPES and case.category.form == "mounted" and dense and len(sides_m) == 2:
        outline = "its points, which span {:.2f} by {:.2f} m".format(*sides_m)
        yield "shape", _verdict(max(sides_m) / min(sides_m) < OBLONG, "shape", finding.value, outline)


def lit_colour(case: Case) -> Iterator[tuple[str, Verdict]]:
    """A colour that passes is that of a lamp, so it needs the lamp to be on."""
    state = case.asset.attributes.get("state")
    for name, attribute in case.category.attributes.items():
        finding = case.asset.attributes.get(name)
        is_lit_colour = attribute.passing and {"red", "green"} <= set(attribute.values)
        if is_lit_colour and finding and finding.value and state and state.value == "off":
            yield name, _verdict(False, name, finding.value, "its being off")


def _verdict(agrees: bool, name: str, value: str, witness: str) -> Verdict:
    if agrees:
        return Verdict("pass", f'Its {name} "{value}" agrees with {witness}.')
    return Verdict("doubt", f'Its {name} "{value}" conflicts with {witness}.', "closer_crop", name)


RULES = (measured_claims, shape_claim, lit_colour)
