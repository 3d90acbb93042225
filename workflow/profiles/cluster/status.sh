#!/bin/sh
# Says running, success or failed of one job. Without it, a job that the scheduler kills for its
# time would count as running for ever. While the server does not answer, the job counts as running.
qstat -x -f "$1" 2>&1 | awk '
    /Unknown Job Id/ { ended = 1 }
    $1 == "job_state" { ended = $3 == "F" }
    $1 == "Exit_status" { succeeded = $3 == 0 }
    END { print !ended ? "running" : succeeded ? "success" : "failed" }
'
