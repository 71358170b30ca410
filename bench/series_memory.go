package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/redoubt/redoubt/internal/files/pointfile"
	"github.com/redoubt/redoubt/series"
)

func memoryOfDay(s *session) {
	printTitle("Day: 100 series × 86,400 points")
	l := sensorsLoad(100, 86_400)
	costs := s.compare(l, 1, s.field(redoubt, timeSeries))
	s.report.atMost("Redis memory a point, day", costs[redoubt.name].bytes/float64(l.points), 0.55, " B")
}

func memoryOfShortSeries(s *session) {
	printTitle("Short series: 10,000 series × 12 points")
	l := sensorsLoad(10_000, 12)
	costs := s.compare(l, s.rounds, s.field(redoubt, timeSeries))
	s.report.atMost("Redis memory a series of 12 points", costs[redoubt.name].bytes/float64(len(l.ids)), 80, " B")
	if peer, ok := costs[timeSeries.name]; ok {
		s.report.atLeast("  their ingest, against TS.MADD to keys made beforehand", ratio(peer.wall, costs[redoubt.name].wall), 2)
	}
}

func memoryOfFiles(s *session) {
	if s.folder == "" {
		printTitle("Real files are left out; name a folder of them with -files.")
		return
	}
	ids, bySeries := s.readFolder()
	type key struct {
		series int
		ms     series.Time
	}
	distinct := map[key]bool{}
	for i, samples := range bySeries {
		for _, sample := range samples {
			distinct[key{i, sample.Time / 1000}] = true
		}
	}
	printTitle("Files: %d series, %d distinct points", len(ids), len(distinct))
	write := func(s *session, c contender) {
		for i, samples := range bySeries {
			size := 1 // A peer's batch is of different series.
			if _, ours := c.(*redoubtStore); ours {
				size = pointfile.MaxBatch
			}
			for batch := range slices.Chunk(samples, size) {
				s.check(c.write(s.ctx, i, batch))
			}
		}
	}
	var rows [][]string
	for _, e := range s.field(redoubt, timeSeries) {
		perPoint := s.measure(e, load{ids, len(distinct), func() func(*session, contender) { return write }}).bytes / float64(len(distinct))
		rows = append(rows, []string{e.name, fmt.Sprintf("%.3f", perPoint)})
		if e.name == redoubt.name {
			s.report.atMost("Redis memory a point, "+filepath.Base(s.folder), perPoint, 1.8, " B")
		}
	}
	printTable([]string{"", "bytes a point"}, rows)
}

// readFolder reads every file below the folder as an import would.
func (s *session) readFolder() (ids []series.ID, bySeries [][]series.Sample) {
	index := map[series.ID]int{}
	s.check(filepath.WalkDir(s.folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = pointfile.Read(file, pointfile.Options{Name: path}, func(points []pointfile.Point) error {
			for _, p := range points {
				id := series.ID(p.ID)
				if _, known := index[id]; !known {
					index[id], ids, bySeries = len(ids), append(ids, id), append(bySeries, nil)
				}
				bySeries[index[id]] = append(bySeries[index[id]], series.Sample{Series: id, Time: series.Time(p.Time), Value: p.Value})
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	}))
	return ids, bySeries
}
