"""Every limit by which a contact is judged, paired and given to a crossing, grouped by stage.

A name ends in its unit. A SHARE is a part of a whole, and a RATIO is one quantity over another of
the same kind. `tid_shape` in csrc/treadid.h defines the measurements that they are compared with.
The limits by which the C core finds and measures a contact are in csrc/floor_limits.h.
"""

from treadid.signals import ChannelSet

# ---- The tare that a file opens with (analysis.py)

# The empty reading is looked for in this much of a file. The detector then follows it as it drifts.
OPENING_SEARCH_S = 30.0
# The signal is averaged over windows so short that some fit between two steps on a treadmill.
OPENING_WINDOW_S = 0.03
# Neighbouring windows read the same if they differ by less. A foot's load changes faster.
OPENING_STEADY_N = 8.0
OPENING_STEADY_NM = 4.0
# A file whose first few windows stay within this range opens with an empty plate.
OPENING_WINDOWS = 10
OPENING_RANGE_N = 16.0
# Otherwise the tare comes from the first windows that are this near the lowest steady level. Later
# ones may have drifted.
EMPTY_LEVEL_RANGE_N = 20.0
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

# A long contact holds a jump if its peak is this many times the weight that the floor bears.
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
# A runner advances at least this many times as far, which a hop on the spot does not.
LEAST_RUNNING_ADVANCE_RATIO = 2
# A runner's stance is briefer than this, and has one peak: its `hump` is above this ratio.
LONGEST_RUNNING_STANCE_S = 0.5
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
# With more than this both before and after mid-stance, and a foot that rolls less than this far,
# both feet came down together.
BOTH_FEET_OTHER_LOAD_RATIO = 0.6
MOST_FLAT_ROLL_M = 0.06
# Even around a double support, one walker loads the floor by less than this times a foot's mean.
MOST_NEARBY_PEAK_RATIO = 1.75

# ---- The quality gate: two feet in one contact

# Two overlapping steps peak in the middle, where one step dips. A `hump` above this shows them.
MOST_HUMP_RATIO = 1.6
# Where nothing but Fz can show the second foot, a lower `hump` counts. But the contact must then
# last as long as two hurried steps, from one heel strike to the other foot's toe-off.
MOST_FZ_ONLY_HUMP_RATIO = 1.25
SHORTEST_TWO_STEPS_S = 0.95
# The path of the centre of pressure under one foot is no longer and no wider than this.
LONGEST_PATH_M = 0.34
WIDEST_PATH_M = 0.15
# One foot brakes and then pushes off. More braking than this after a push-off is a second foot's.
MOST_SECOND_BRAKING_RATIO = 0.045
# The sideways pushes of a left and a right foot cancel. So where the net push is below this, less
# second braking is enough.
CANCELLED_PUSH_RATIO = 0.015
MOST_CANCELLED_BRAKING_RATIO = 0.02

# ---- The quality gate: the floor's edge

# A centre of pressure this near the edge touches it, as far as a plate can tell.
TOUCHING_EDGE_M = 0.02
# A foot that bears more of its impulse than this close to an edge hangs over it.
MOST_EDGE_SHARE = 0.12
# A whole foot's mean centre of pressure lies further than this from its heel and from its toes.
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

# A whole foot's balance lies in this range, even in a limp.
ANY_BALANCE_RATIOS = (0.5, 2.0)
# Where no edge is known only the balance can show a partial foot, so a narrower range is asked for.
USUAL_BALANCE_RATIOS = (0.65, 1.6)
# After a short roll, a slightly low balance is enough to show that the heel is missing.
LEAST_SHORT_ROLL_BALANCE_RATIO = 0.82
# With less room than this behind the push-off, the heel may have been off the floor. The balance
# must then stay above a line, which has this value at no room, and this slope.
HEEL_ROOM_M = 0.24
HEEL_BALANCE_RATIO = 1.2
HEEL_BALANCE_PER_M = -2.0
# With less room than this ahead of the heel, the edge was under the arch. The arch bears little,
# so the pressure stays clear of the edge, and only a balance above this shows the loss.
ARCH_ROOM_M = 0.17
ARCH_BALANCE_RATIO = 1.25
# If the pressure ends nearer the edge than this, the toes may have been off the floor. The balance
# must then stay below a line, which has this value at no gap, and this slope.
TOE_GAP_M = 0.05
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
# No whole foot loads or unloads more abruptly than this. One that rolls over an edge does.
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
# More is asked of separated feet, where a stranger's foot may have been taken for the next step.
LEAST_SEPARATED_LEG_RATIO = 0.78
# A stick takes a quarter of a leg's load at most, so a foot that bears less than this is partial.
LEAST_SUPPORT_RATIO = 0.72
# A foot with a low second peak is a crouch only if its impulse is this ratio of the other foot's.
LEAST_CROUCH_IMPULSE_RATIO = 0.8
# Two people nearly in step on the same plates look like one heavy walker. Their feet together have
# at least this mean force.
LIGHTEST_TWO_PEOPLE_N = 700.0
# They also show longer double supports than one walker's, which take at most this share of the
# stance, and this much more for each second that the stance lasts.
MOST_DOUBLE_SUPPORT_SHARE = 0.13
DOUBLE_SUPPORT_SHARE_PER_S = 0.16
# Part of a foot cannot exceed the whole of the other foot by more than this, in load or in time.
MOST_OVERHANGING_RATIO = 1.3
# One walker's consecutive feet lie this far ahead of each other, and at most this far to the side.
# The distances are between the parts of them that the floor bore.
SHORTEST_STEP_M = 0.15
LONGEST_STEP_M = 1.1
WIDEST_STEP_M = 0.35
# Two steps of one walker point the same way: the cosine between them is at least this.
LEAST_HEADING_COSINE = 0.3
# A step may fall this far behind the last, as someone who limps may only draw one foot level.
MOST_SETBACK_M = 0.1
# On a treadmill the walker gets nowhere, so a step may fall further behind.
MOST_BELT_SETBACK_M = 0.25
# A later step lies within a foot's length of where the fastest walker could have got to.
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
# Whoever pushes or pulls wheels steps within this distance and this time of them.
WHEELS_LED_WITHIN_M = 1.8
WHEELS_LED_WITHIN_S = 0.8
# A foot may touch the plates that lie this far ahead of its centre, or behind it.
HALF_FOOT_M = 0.15
# A foot that was separated from two people's load spoils its neighbours in turn, but only for this
# long. On a treadmill every foot is separated from the last, so the chain would never end.
LONGEST_SPOILING_S = 1.0

# ---- Giving a contact to a crossing (crossings.py)

# A foot that lands further than this behind a walker's last is a follower's.
MOST_BEHIND_M = 0.35
# The axles of one vehicle lie within this distance, and so do the feet of two people together.
GROUP_SIZE_M = 1.0
# A walker's foot lands at most this far beyond where this speed would have taken their last.
MOST_LEAD_M = 0.75
FASTEST_CROSSING_M_S = 2.2
# A walker is expected to go at the usual speed until they are this far from their first foot. A
# shorter way says little of their own speed or heading.
USUAL_SPEED_M_S = 1.25
CLEAR_TRAVEL_M = 0.45
# Among other people, a walker's step falls this near to where it was expected. The next person in
# a queue is further off.
MOST_MISS_M = 0.5
# A step that completes no pass continues a crossing only if its weight is this near the walker's.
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
