"""How a clip shows itself in a notebook."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from sbfpipe.errors import ClipError
from sbfpipe.report.embedding import animation, photograph
from sbfpipe.report.panels import animated_rows, moments

if TYPE_CHECKING:
    from sbfpipe.clips import Clip


@dataclass(frozen=True)
class Html:
    text: str

    def _repr_html_(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return "<a picture, which a notebook shows>"


def show(clip: Clip, moving: bool) -> Html:
    persons, frames, joints = clip.scores.shape
    skeletons = clip.skeletons
    facts = [f"{persons} person(s) of {joints} joints", f"{frames} frames"]
    facts += [f"{skeletons.fps:.4g} a second"] * bool(skeletons.fps)
    facts += [f"{skeletons.size[0]} x {skeletons.size[1]}"] * all(skeletons.size)
    facts.append(f"a pose in {len(skeletons.occupied_frames) / frames:.0%} of them")
    try:
        picture = _picture(clip, moving, with_video=True)
    except ClipError as error:
        picture = _picture(clip, moving, with_video=False)
        facts.append(f"the video {error.reason}")
    title = f"<b>{escape(clip.id)}</b>" + f" ({escape(clip.label)})" * bool(clip.label)
    image = f'<img src="{picture}" alt="Its skeleton and maps" style="max-width: 100%">'
    return Html(f"<div>{title}: {escape(', '.join(facts))}<br>{image}</div>")


def _picture(clip: Clip, moving: bool, with_video: bool) -> str:
    footage = clip.footage if with_video else None
    if moving:
        return animation(*animated_rows(clip, footage))
    return photograph(moments(clip, footage, count=1))
