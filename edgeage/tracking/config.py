"""Every threshold of association."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """The thresholds of association, with their units in their names.

    Times are in seconds (`_s`) and lengths in the person's own height (`_heights`), so that one setting suits every
    frame rate and distance. A `_cost` is a negative log likelihood, and a `_score` a detector's, from 0 to 1.
    """

    # Which detections count.
    confident_score: float = 0.5
    """A weaker body continues a track that it fits well, and starts none."""
    new_face_score: float = 0.97
    """A face above this starts a track without a body."""
    occluded_share: float = 0.35
    """A body is occluded when others cover more than this share of its box."""

    # The Kalman filter.
    center_std_heights: float = 0.08
    """The error of a detected centre."""
    initial_speed_std_heights_per_s: float = 1.2
    """A walk is about 0.8 heights a second."""
    speed_drift_heights_per_s: float = 0.35
    """How much a speed changes over one second."""
    width_lag_s: float = 0.45
    """The time constant with which a track's width follows its detections."""
    height_lag_s: float = 0.2
    """The same for its height."""
    glide_s: float = 1.5
    """A prediction slows to a stop over this time, because someone hidden is ever less likely to have kept going."""
    face_scale: float = 2.5
    """A face's filter takes this many face heights as the person's height, to tell close neighbours apart."""

    # The cost of giving a detection to a track.
    max_face_cost: float = 6.5
    max_body_cost: float = 7.3
    max_body_cost_per_s: float = 5.0
    """Added to it per second between the frames: at a low frame rate no prediction fits well."""
    log_width_std: float = 0.3
    """The error of the logarithm of a width. It is the larger because a stride changes the width."""
    log_height_std: float = 0.14
    uncertainty_cost: float = 2.2
    """Per unit of a prediction's log spread, so that a long-lost track does not fit everything."""
    new_track_max_log_spread: float = 0.8
    """The most spread that a new track pays for: its speed is unknown, which at a low frame rate must not end it."""
    new_track_hits: int = 3
    """A filter is new until it has had this many detections."""
    color_std_levels: float = 22.0
    color_cost: float = 2.0
    color_learning_rate: float = 0.2
    """The share by which a track's colours move toward each unoccluded detection's."""
    weak_box_cost: float = 3.0
    weak_box_cost_per_s: float = 2.0
    """Per second without a confident detection, so that no track lives on weak ones alone."""
    tentative_cost: float = 2.2
    """Keeps a tentative track from taking a confirmed one's detection."""
    head_match_cost: float = 3.0
    """For pairing a face and a body by where the head should be, and not by the motion of either."""
    body_by_head_cost_per_s: float = 1.0
    """Added to it per second that the track was missed, when a body is given to a tracked face."""
    face_by_head_cost_per_s: float = 4.0
    """The same, when a face is given to a tracked body."""

    # Confirming a tentative track.
    min_hits: int = 3
    min_evidence_s: float = 0.19
    """The time for which it has to be followed, after the two weights below."""
    occluded_evidence_weight: float = 0.07
    """Occluded time counts for little, because it may be one person who was detected twice."""
    certain_evidence_weight: float = 3.0
    certain_score: float = 0.9
    """A body above this counts with `certain_evidence_weight`."""
    min_best_score: float = 0.6
    """It needs this at least once."""
    min_mean_score_still: float = 0.7
    min_mean_score_moving: float = 0.45
    min_movement_heights: float = 0.2
    """How far from its start it counts as moving."""
    min_fragment_s: float = 0.9
    """A track that begins on another's body may be a leg or a bag. It is a visit only once it has lasted this long."""

    # Merging a newly confirmed track into a lost one.
    max_reassociation_cost: float = 14.0
    """Higher than `max_body_cost`: several detections earn more trust than the first did."""
    reach_heights: float = 0.5
    """The furthest from their predicted position that someone comes back."""
    reach_heights_per_s: float = 0.9
    """Added to it per second hidden."""

    # Scenery.
    resting_s: float = 0.5
    """A track that has kept still for this long, and never moved, is resting. It may be a poster."""
    min_changes: int = 2
    """A track has moved once it has looked different in this many frames."""
    scenery_change_s: float = 0.7
    """One that has long been still has to do so for this long, which a passing shadow does not."""
    scenery_forgetting_rate: float = 0.2
    """Each second of stillness takes back this many of those, so that someone who sways or fidgets gets there too."""
    uncovered_s: float = 2.0
    """Looking different says nothing for this long after someone may have been in front."""
    walking_speed_heights_per_s: float = 0.15
    """Someone slower is standing. A track that starts beside someone faster may have been behind them."""
    displaced_heights: float = 0.3
    """Any track that gets this far has moved."""
    same_place_iou: float = 0.5
    """A resting track takes no moving body that overlaps it less. Nor does any track take such a still face."""
    still_body_share: float = 0.7
    """A still body goes only to a track that was there: they share this much of the smaller box."""
    resting_cost: float = 2.0
    """Keeps a resting track from taking the box of someone who passes in front of it."""
    portrait_share: float = 0.3
    """A face that shares this much of the smaller box with a resting one is given to no new body."""
    portrait_memory_s: float = 600.0
    max_portraits: int = 64

    # The anchor.
    max_height_change: float = 0.12
    """A box's height changes by no more than this share from frame to frame, unless a part is hidden."""
    max_width_change: float = 0.4
    """The same for its width, which a stride changes too."""
    size_change_per_s: float = 0.2
    """Added to both, per second between the frames."""
    steady_edge_share: float = 0.4
    """An edge has stayed when it moved by less than this share of the other's jump."""
    top_weight: float = 0.5
    """The feet are placed by the box's top with this weight, and by its bottom, which a stride lifts, with the rest."""
    anchor_lag_s: float = 0.3
    """The time constant with which the body's size follows the boxes that agree with it."""
    hidden_part_heights: float = 3.0
    """A hidden part is forgotten over this distance."""
    overlong_s: float = 0.6
    """A box that stays larger than the body for this long is right, and the earlier ones showed only a part."""

    # Ending a track.
    max_lost_s: float = 3.0
    """How long a confirmed track waits for its person."""
    max_hidden_s: float = 15.0
    """For someone who was standing, it waits for up to this long while anything is detected where they were."""
    cover_margin_heights: float = 0.1
    """A box this close to that place may hide them, or be a part of them."""
    max_lost_outside_s: float = 1.5
    """The same, once its prediction has left the frame."""
    max_lost_leaving_s: float = 0.25
    """The same, when the person was seen leaving."""
    max_lost_tentative_s: float = 0.32
    max_tentative_misses: int = 2
    """However slow the frames come, a tentative track outlasts this many without it."""
    max_tentative_s: float = 8.0
    """Without this limit, whoever passes a person-like object would inherit its start time."""
    max_part_lost_s: float = 0.6
    """A body or face is dropped when it has been missed for this long while the other is seen."""

    # Telling someone who leaves from the next one who comes in at the same edge.
    edge_margin_heights: float = 0.04
    """A box this close touches the frame's edge."""
    leaving_speed_heights_per_s: float = 0.2
    newcomer_color_levels: float = 32.0
    newcomer_height_ratio: float = 1.4

    # Reporting a lost track as still in view.
    coasting_s: float = 0.4
    """Anyone who is missed this briefly is still in view."""
    hidden_s: float = 1.0
    """So is someone behind other people, for this long."""
    hidden_share: float = 0.6
    """The share of their predicted box that the others have to cover."""
    side_margin_heights: float = 0.1
    """Whoever is lost this close to a side of the frame has probably left."""
    prediction_horizon_share: float = 0.5
    """A prediction is trusted for this share of the time that the track was followed without a gap."""
    gap_s: float = 0.25
    """The time without a confident detection that makes such a gap."""

    # Skipping frames.
    max_skip_s: float = 0.25
    max_step_heights: float = 0.04
    """How far someone may move between two tracked frames."""
    tentative_no_skip_s: float = 1.0
    """No frame is skipped during a tentative track's first moments."""
