package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"gorm.io/gorm"
)

const (
	usageExtension = ".usage"
	soakSamples    = 240
	shortestSoak   = 30 * time.Second
)

// usage is a sample of one process.
type usage struct{ KiB, Goroutines, Connections int }

// gauges says how much each figure may rise in a soak.
var gauges = []struct {
	name  string
	read  func(usage) int
	slack int
}{
	{"KiB of memory", func(u usage) int { return u.KiB }, 1024},
	{"goroutines", func(u usage) int { return u.Goroutines }, 10},
	{"connections", func(u usage) int { return u.Connections }, 3},
}

// recordUsage samples this process until it fails. Memory is the live heap and the stacks.
func recordUsage(r role, db *gorm.DB) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	file, err := r.create(usageExtension)
	for err == nil {
		time.Sleep(r.Sample)
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		kiB := int((m.HeapAlloc + m.StackInuse) >> 10)
		err = json.NewEncoder(file).Encode(usage{kiB, runtime.NumGoroutine(), pool.Stats().OpenConnections})
	}
	return err
}

func judgeSoak(dir string, found violations) error {
	processes, err := readFiles[usage](dir, usageExtension)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(processes)) {
		if len(processes[name]) < soakSamples/4 {
			return fmt.Errorf("%s took only %d samples", name, len(processes[name]))
		}
		fmt.Printf("%-13s%s\n", name, judgeUsage(name, processes[name], found))
	}
	return nil
}

// judgeUsage compares the last quarter of the samples with the second; the first is warm-up.
// It takes lower quartiles, since load and faults make peaks, while a leak raises the floor.
func judgeUsage(name string, samples []usage, found violations) (summary string) {
	quarter := len(samples) / 4
	for _, g := range gauges {
		floor := func(samples []usage) int {
			sorted := slices.SortedFunc(slices.Values(samples), func(a, b usage) int { return g.read(a) - g.read(b) })
			return g.read(sorted[quarter/4])
		}
		early, late := floor(samples[quarter:2*quarter]), floor(samples[len(samples)-quarter:])
		if late > early+g.slack {
			found.add(ruleGrowth, "%s went from %d to %d %s", name, early, late, g.name)
		}
		summary += fmt.Sprintf(" %d to %d %s;", early, late, g.name)
	}
	return summary[:len(summary)-1]
}
