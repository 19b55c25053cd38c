# Ends the process $1 and all that it has started, unless its input says "done".
# At the end of its input the watch is dead, and so the folder $2 goes too.
# The lists are of numbers, and are meant to be split.
# shellcheck shell=sh disable=SC2046,SC2086
trap '' HUP INT TERM
read -r order
[ "$order" = "done" ] && exit

# Each is stopped first, so that it starts no child after the search.
all='' level=$1
while [ -n "$level" ]; do
    kill -STOP $level
    all="$all $level"
    level=$(printf 'PPid:\t%s\n' $level | grep -l -x -F -f /dev/stdin /proc/[0-9]*/status | cut -d/ -f3)
done
kill -TERM $all
kill -CONT $all
for _ in $(seq 50); do
    all=$(grep -l '^State:.[^ZX]' /dev/null $(printf '/proc/%s/status\n' $all) | cut -d/ -f3)
    [ -z "$all" ] && break
    sleep 0.1
done
[ -z "$all" ] || kill -KILL $all
[ -n "$order" ] || [ -z "$2" ] || rm -rf -- "$2"
