"""Every limit by which a contact is judged, paired and given to a crossing, grouped by stage.

A name ends in its unit. A SHARE is a part of a whole, and a RATIO is one quantity over another of
the same kind. `tid_shape` in csrc/treadid.h defines the measurements that they are compared with.
The limits by which the C core finds and measures a contact are in csrc/floor_limits.h.

A "separated" foot shared a plate with another foot, so some of its load is an estimate.
"""

from treadid.signals import ChannelSet

# ---- The tare that a file opens with (analysis.py)

# The empty reading is looked for in this much of a file. The detector then follows it as it drifts.
OPENING_SEARCH_S = 30.0
# The signal is averaged over windows so short that some fit between two steps on a treadmill.
OPENING_WINDOW_S = 0.03
# A window is steady if the next one's Fz differs by less than this. A foot's load changes faster.
OPENING_STEADY_N = 8.0
# The changes of Mx and My must also add up to less than this.
OPENING_STEADY_NM = 4.0
# The tare is taken from this many windows at the very start, if they are lighter than a walker
OPENING_WINDOWS = 10
# and their Fz stays within this range.
OPENING_RANGE_N = 16.0
# Otherwise the tare comes from windows that are this near the lowest steady level.
EMPTY_LEVEL_RANGE_N = 20.0
# Only the first so many of those are used, as later ones may have drifted.
MOST_EMPTY_WINDOWS = 30

# ---- The quality gate: force and time (gate.py)

# Anything briefer is a knock or a plate ringing, and is not even counted as a rejected step.
SHORTEST_CONTACT_S = 0.05
# No walker's stance is shorter, so a briefer contact is only part of a foot.
SHORTEST_STANCE_S = 0.25
# A longer contact is either a very slow step or someone who has stopped.
PAUSE_S = 1.5
# A longer one is someone standing. Even at 0.2 m/s a stance lasts under 3 s.
LONGEST_STANCE_S = 4.0
# A toddler's step reaches this force, so a lighter contact is a stick, a pet or the rim of a foot.
LIGHTEST_CREST_N = 120.0
# A walker of about 200 kg reaches this force, so a heavier contact is a jump or a run.
HEAVIEST_CREST_N = 2500.0

# ---- The quality gate: jumping, running, standing and wheels

# A contact longer than PAUSE_S holds a jump if its peak is this many times the weight on the floor.
LEAST_JUMP_RATIO = 1.8
# A peak in this first share of the contact may be the landing of someone who then stops.
STOP_PEAK_SHARE = 0.2
# They may leave half their weight beside the plate, so such a peak must be higher to be a jump.
LEAST_EARLY_JUMP_RATIO = 3.2
# A contact that goes nowhere is a jump if it is briefer than this, and otherwise standing.
LONGEST_BOUNCE_S = 0.8
# A walker's body moves at least this far over a foot. Without shear only the pressure's roll shows
# that movement, and Fz alone shows none of it.
LEAST_ADVANCE_M = {
    ChannelSet.SIX_AXIS: 0.07,
    ChannelSet.FORCES: 0.07,
    ChannelSet.FZ_COP: 0.02,
    ChannelSet.FZ: 0.0,
}
# A runner advances at least this many times LEAST_ADVANCE_M, which a hop on the spot does not.
LEAST_RUNNING_ADVANCE_RATIO = 2
# A runner's stance is briefer than this.
LONGEST_RUNNING_STANCE_S = 0.5
# It has one peak, in the middle, so its `hump` is above this.
LEAST_RUNNING_HUMP_RATIO = 1.25
# At a steady pace braking and push-off cancel, so a whole foot's `thrust` stays below this.
MOST_THRUST_RATIO = 0.1
# A treadmill carries a foot backwards as steadily as wheels roll. But a foot lifts gradually, so
# its `release` stays below this.
MOST_BELT_RELEASE_SHARE = 0.3

# ---- The quality gate: other load on the floor nearby, over this foot's own

# In mid-stance a walker's other foot is in the air, so more than this is somebody else's foot.
MOST_OTHER_LOAD_RATIO = 0.12
# With more than this during a long contact, the person is standing on both feet.
STANDING_OTHER_LOAD_RATIO = 0.5
# With more than this both before and after mid-stance, two flat feet came down together.
BOTH_FEET_OTHER_LOAD_RATIO = 0.6
# A foot is flat if its pressure rolls less far than this.
MOST_FLAT_ROLL_M = 0.06
# One walker's `nearby_peak_n` is less than this times a foot's `mean_n`, even in double support.
MOST_NEARBY_PEAK_RATIO = 1.75

# ---- The quality gate: two feet in one contact

# Two overlapping steps peak in the middle, where one step dips. A `hump` above this shows them.
MOST_HUMP_RATIO = 1.6
# Where nothing but Fz can show the second foot, this lower `hump` counts.
MOST_FZ_ONLY_HUMP_RATIO = 1.25
# The contact must then last as long as two hurried steps, from heel strike to the other's toe-off.
SHORTEST_TWO_STEPS_S = 0.95
# The path of the centre of pressure under one foot is no longer than this,
LONGEST_PATH_M = 0.34
# and no wider than this.
WIDEST_PATH_M = 0.15
# One foot brakes and then pushes off. More braking than this after a push-off is a second foot's.
MOST_SECOND_BRAKING_RATIO = 0.045
# The sideways pushes of a left and a right foot cancel, so a net push below this hints at two feet.
CANCELLED_PUSH_RATIO = 0.015
# With that hint, this much braking after a push-off is enough.
MOST_CANCELLED_BRAKING_RATIO = 0.02

# ---- The quality gate: the floor's edge

# A centre of pressure this near the edge touches it, as far as a plate can tell.
TOUCHING_EDGE_M = 0.02
# A foot that bears more of its impulse than this close to an edge hangs over it.
MOST_EDGE_SHARE = 0.12
# A whole foot's mean centre of pressure lies further than this from its heel and from its toes. So
# a foot hangs over an edge that is closer, if its path is also shorter than SHORT_ROLL_M.
CLOSE_EDGE_M = 0.09
# If that centre is further than this from the edge, no part of the foot reaches the edge.
NEAR_EDGE_M = 0.18
# A whole foot's pressure rolls further than this, so a shorter roll hints at a missing heel.
SHORT_ROLL_M = 0.12
# A roll further backwards than this is a treadmill's doing, and says nothing of the foot's room.
BELT_ROLL_M = -0.05

# ---- The quality gate: a missing heel or missing toes
# A contact's `balance` is its early impulse over its late. It falls without the heel, and rises
# without the toes.

# A whole foot's balance lies in this range, even in a limp. A foot that pushes off may be above it,
# as in a crouch.
ANY_BALANCE_RATIOS = (0.5, 2.0)
# Where no edge is known, or on a treadmill, the foot's room cannot be measured. So the balance must
# lie in this narrower range.
USUAL_BALANCE_RATIOS = (0.65, 1.6)
# There, a foot that rolls less than SHORT_ROLL_M lacks its heel if its balance is below this.
LEAST_SHORT_ROLL_BALANCE_RATIO = 0.82
# With less room than this behind the push-off, the heel may have been off the floor.
HEEL_ROOM_M = 0.24
# It was, if balance < HEEL_BALANCE_RATIO + HEEL_BALANCE_PER_M * room_behind_m.
HEEL_BALANCE_RATIO = 1.2
HEEL_BALANCE_PER_M = -2.0
# With less room than this ahead of the heel, the edge may have been under the arch.
ARCH_ROOM_M = 0.17
# The arch bears little, so the pressure stays clear of the edge. A balance above this shows it.
ARCH_BALANCE_RATIO = 1.25
# If the pressure ends nearer the edge than this, the toes may have been off the floor.
TOE_GAP_M = 0.05
# They were, if balance > TOE_BALANCE_RATIO + TOE_BALANCE_PER_M * toe_gap_m.
TOE_BALANCE_RATIO = 0.66
TOE_BALANCE_PER_M = 17.0
# A foot that pushes off has shown its toes, so it may end nearer the edge before it is suspected.
PUSHING_TOE_GAP_M = 0.035
# A foot pushes off if its `push_off` is above this, which is a little over half the body weight.
LEAST_PUSH_OFF_RATIO = 0.68
# Its crest must also come in this first share of the contact. Without the toes a contact ends
# early, so the crest comes later in it.
LATEST_CREST_SHARE = 0.35
# And its pressure must travel this far, as under a heel alone it stays in place.
LEAST_PUSHING_PATH_M = 0.06
# The most `onset`, `release`, `jump_in` and `jump_out` of a whole foot. One that rolls over an edge
# loads or unloads more abruptly.
MOST_ONSET_SHARE = 0.85
MOST_RELEASE_SHARE = 0.55
MOST_JUMP_IN_SHARE = 0.4
MOST_JUMP_OUT_SHARE = 0.25

# ---- Pairing two steps into a pass (pairing.py)

# The next foot lands at most this long after the last one lifts. A walker never leaves the ground,
# but a light one seems to, as loads under the threshold are not seen.
LONGEST_FLIGHT_S = 0.1
# In load and in time, a walker's weaker leg comes to at least this ratio of the stronger.
LEAST_LEG_RATIO = 0.6
# Separated feet must be this alike in crest and time, as one of them may be a stranger's.
LEAST_SEPARATED_LEG_RATIO = 0.78
# A walking stick takes a quarter of a leg's load at most. So where no edge is known, a foot is
# partial if its `support_n` is less than this times the other foot's.
LEAST_SUPPORT_RATIO = 0.72
# A foot with a low second peak is a crouch only if its impulse is this ratio of the other foot's.
LEAST_CROUCH_IMPULSE_RATIO = 0.8
# Two people nearly in step on the same plates look like one heavy walker. Their feet together have
# at least this mean force.
LIGHTEST_TWO_PEOPLE_N = 700.0
# They also show longer double supports. As a share of the stance, one walker's takes at most
# MOST_DOUBLE_SUPPORT_SHARE + DOUBLE_SUPPORT_SHARE_PER_S * stance_s.
MOST_DOUBLE_SUPPORT_SHARE = 0.13
DOUBLE_SUPPORT_SHARE_PER_S = 0.16
# Part of a foot cannot exceed the whole of the other foot by more than this, in load or in time.
MOST_OVERHANGING_RATIO = 1.3
# A walker's next foot lies at least this far ahead, going by the parts that the floor bore.
SHORTEST_STEP_M = 0.15
# It lies at most this far ahead,
LONGEST_STEP_M = 1.1
# and at most this far to the side.
WIDEST_STEP_M = 0.35
# Two steps of one walker point the same way: the cosine between them is at least this.
LEAST_HEADING_COSINE = 0.3
# A step may fall this far behind the last, as someone who limps may only draw one foot level.
MOST_SETBACK_M = 0.1
# On a treadmill the walker gets nowhere, so a step may fall further behind. This limit also holds
# for a plate that is not placed.
MOST_BELT_SETBACK_M = 0.25
# A later step lies within FOOT_LENGTH_M + FASTEST_WALK_M_S * the time since the earlier one landed.
FOOT_LENGTH_M = 0.3
FASTEST_WALK_M_S = 3.0

# ---- Telling left from right, by the sideways push over the vertical force (pairing.py)

# A push above this clearly shows the side. Five steps in six push harder.
CLEAR_PUSH_RATIO = 0.02
# Two clear pushes that differ by less are of the same side. Left and right differ by more, even
# round a bend.
SAME_PUSH_RATIO = 0.045
# Lying beside the other foot shows the side too. Each metre of that is worth this much push.
PUSH_RATIO_PER_M = 0.1
# Where there is no shear, two feet must lie this far apart sideways for their sides to be known.
CLEAR_WIDTH_M = 0.03

# ---- Stairs (surroundings.py)

# Two plates are on different levels above this rise. Level ones differ by under a centimetre.
LEAST_RISER_M = 0.05
# This is two steep risers. A plate that is any higher is in a handrail, and no foot goes there.
MOST_RISE_M = 0.6
# One step can join two plates only if their centres are within this distance.
STAIR_REACH_M = 1.25

# ---- Wheels and other people near a step (surroundings.py)

# Wheels are taken to keep their speed and heading for this long after they were last seen.
WHEELS_ROLL_ON_S = 1.5
# Whoever pushes or pulls wheels steps within this distance of them,
WHEELS_LED_WITHIN_M = 1.8
# and at most this long after they have left.
WHEELS_LED_WITHIN_S = 0.8
# A foot may touch the plates that lie this far ahead of its centre, or behind it.
HALF_FOOT_M = 0.15
# A foot that was separated from two people's load spoils its neighbours in turn, but only for this
# long. On a treadmill every foot is separated from the last, so the chain would never end.
LONGEST_SPOILING_S = 1.0

# ---- Giving a contact to a crossing (crossings.py)

# A foot this near a walker's last may be theirs, in any direction. One that is further away, and
# behind it, is a follower's.
MOST_BEHIND_M = 0.35
# The axles of one vehicle lie within this distance, and so do the feet of two people together.
GROUP_SIZE_M = 1.0
# A walker's foot lands within MOST_LEAD_M + FASTEST_CROSSING_M_S * the time since their last did.
MOST_LEAD_M = 0.75
FASTEST_CROSSING_M_S = 2.2
# A walker is expected to go at this speed until their own is known.
USUAL_SPEED_M_S = 1.25
# It is known once they are this far from their first foot. A shorter way says little of it.
CLEAR_TRAVEL_M = 0.45
# Among other people, a walker's step falls this near to where it was expected. The next person in
# a queue is further off.
MOST_MISS_M = 0.5
# A step that completes no pass continues a crossing only if it bears about the walker's weight: the
# lighter of the two must be more than this times the heavier.
SAME_WEIGHT_RATIO = 0.8
# A contact lighter than this share of the walker's weight is a graze, and cannot be a follower.
GRAZE_WEIGHT_SHARE = 0.5

# ---- Ending a crossing (crossings.py)

# A step waits this long for a partner. By then a walker's next foot is down, and a runner's too.
LONE_STEP_WAIT_S = 0.25
# A crossing waits this long for a walker who may come back, as two steps can fall between plates.
CROSSING_GAP_S = 1.5
# They can only come back if this much floor lies ahead: the least that two steps cover.
MISSED_STEP_M = 0.9
# Plates that cover this share of the rectangle around them leave no gap for a step to fall in.
GAPLESS_SHARE = 0.96
# Most walkers' stances are over in this time, so a load that stays for longer may be an offset.
USUAL_LONGEST_STANCE_S = 0.75
# A rejection carries at most this many steps, so that an endless one needs no more memory.
MOST_REJECTED_STEPS = 16
