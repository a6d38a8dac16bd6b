LONGEST_FLIGHT_S = 0.1  # a walker has none, but under 50 N a light one seems to


LONE_STEP_WAIT_S = 0.25  # by then a walker's next foot is down, and a runner's too


CROSSING_GAP_S = 1.5  # two steps may fall between plates
