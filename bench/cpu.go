package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// tickMicros is the unit of the times in /proc, which Linux fixes for every program.
const tickMicros = 10_000

// ticks is the CPU time used so far. Where there is no /proc, each is NaN.
type ticks struct{ bench, postgres, busy, all float64 }

func (s *stack) ticks(ctx context.Context) (t ticks, err error) {
	rows, _ := s.admin.Query(ctx, "SELECT pid::text FROM pg_stat_activity ORDER BY pid <> pg_backend_pid()") // CollectRows reports the error
	pids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return t, err
	}
	const parent, user, system, reapedUser, reapedSystem = 1, 11, 12, 13, 14
	t.bench = sum(processStat("self"), user, system)
	if s.executorPID != 0 {
		t.bench += sum(processStat(strconv.Itoa(s.executorPID)), user, system)
	}
	// A backend that has ended is counted with its parent, the postmaster.
	postmaster := fmt.Sprintf("%.0f", sum(processStat(pids[0]), parent))
	t.postgres = sum(processStat(postmaster), user, system, reapedUser, reapedSystem)
	for _, pid := range pids {
		if used := sum(processStat(pid), user, system); !math.IsNaN(used) {
			t.postgres += used
		}
	}
	machine := fieldsAfter("/proc/stat", "cpu ")
	const idle, waitingForDisk = 3, 4
	t.all = sum(machine, 0, 1, 2, 3, 4, 5, 6, 7)
	t.busy = t.all - sum(machine, idle, waitingForDisk)
	return t, nil
}

// peakMB is the most memory that a process has had resident.
func peakMB(pid int) float64 {
	return sum(fieldsAfter(fmt.Sprintf("/proc/%d/status", pid), "VmHWM:"), 0) * 1024 / 1e6
}

func processStat(pid string) []string { return fieldsAfter("/proc/"+pid+"/stat", ") ") }

// fieldsAfter is empty if there is no such file or label.
func fieldsAfter(path, label string) []string {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	return strings.Fields(rest)
}

// sum is NaN unless there is a number at each place.
func sum(fields []string, places ...int) (total float64) {
	for _, place := range places {
		if place >= len(fields) {
			return math.NaN()
		}
		n, err := strconv.ParseFloat(fields[place], 64)
		if err != nil {
			return math.NaN()
		}
		total += n
	}
	return total
}
