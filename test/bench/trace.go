package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// table is one of the trace's files. The benchmarks read them without the
// product's help, so that they can check what it made of them.
type table struct {
	header []string
	rows   [][]string
}

func (b *bench) nodeFile() string {
	return filepath.Join(b.traces, "openb_node_list_gpu_node.csv")
}

func (b *bench) podFile(mix string) string {
	return filepath.Join(b.traces, "openb_pod_list_"+mix+".csv")
}

func readTable(path string) (table, error) {
	file, err := os.Open(path)
	if err != nil {
		return table{}, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil || len(rows) == 0 {
		return table{}, errors.Join(fmt.Errorf("cannot read %s", path), err)
	}
	return table{rows[0], rows[1:]}, nil
}

// readTrace returns the nodes and one mix of pods.
func (b *bench) readTrace(mix string) (nodes, pods table, err error) {
	if nodes, err = readTable(b.nodeFile()); err == nil {
		pods, err = readTable(b.podFile(mix))
	}
	return nodes, pods, err
}

// write saves the table in a new file in dir.
func (t table) write(dir string) (string, error) {
	file, err := os.CreateTemp(dir, "*.csv")
	if err != nil {
		return "", err
	}
	return file.Name(), errors.Join(csv.NewWriter(file).WriteAll(append([][]string{t.header}, t.rows...)), file.Close())
}

func (t table) text(row []string, column string) string {
	if i := slices.Index(t.header, column); i >= 0 {
		return row[i]
	}
	return ""
}

func (t table) number(row []string, column string) int {
	n, _ := strconv.Atoi(t.text(row, column)) // the product refuses a file in which this fails
	return n
}

func (t table) milliGPU(pod []string) int {
	return t.number(pod, "num_gpu") * t.number(pod, "gpu_milli")
}

func (t table) cards() (cards int) {
	for _, node := range t.rows {
		cards += t.number(node, "gpu")
	}
	return cards
}

// renamed returns the rows under new, distinct names that sort in their order.
func (t table) renamed(prefix string, rows [][]string) table {
	out := table{t.header, make([][]string, len(rows))}
	for i, row := range rows {
		out.rows[i] = append([]string{fmt.Sprintf("%s-%06d", prefix, i)}, row[1:]...)
	}
	return out
}

func (t table) shuffled(random *rand.Rand) [][]string {
	rows := slices.Clone(t.rows)
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

// drawn returns that many rows, and takes none again before it has taken all.
func (t table) drawn(prefix string, count int) table {
	random := seeded(1)
	var rows [][]string
	for len(rows) < count {
		rows = append(rows, t.shuffled(random)...)
	}
	return t.renamed(prefix, rows[:count])
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// arrivals is the paper's workload: the pods shuffled, then added to or dropped
// at random until they ask for 130% of the cards.
func (t table) arrivals(cards, seed int) table {
	random := seeded(seed)
	rows, demand, goal := t.shuffled(random), 0, cards*1300
	for _, pod := range rows {
		demand += t.milliGPU(pod)
	}
	for demand < goal {
		rows = append(rows, t.rows[random.IntN(len(t.rows))])
		demand += t.milliGPU(rows[len(rows)-1])
	}
	for demand > goal { // the order is random, so the last is a random one
		demand -= t.milliGPU(rows[len(rows)-1])
		rows = rows[:len(rows)-1]
	}
	return t.renamed("pod", rows)
}

type room struct {
	cpu, memory int
	model       string
	cards       []int // thousandths left
}

// roomsOf returns the nodes, empty, by name.
func roomsOf(nodes table) map[string]*room {
	rooms := map[string]*room{}
	for _, n := range nodes.rows {
		rooms[n[0]] = &room{nodes.number(n, "cpu_milli"), nodes.number(n, "memory_mib"), nodes.text(n, "model"),
			slices.Repeat([]int{1000}, nodes.number(n, "gpu"))}
	}
	return rooms
}

type ask struct {
	cpu, memory, cards, milli int
	models                    string
}

func askOf(t table, pod []string) ask {
	return ask{t.number(pod, "cpu_milli"), t.number(pod, "memory_mib"), t.number(pod, "num_gpu"), t.number(pod, "gpu_milli"), t.text(pod, "gpu_spec")}
}

func (r *room) fits(a ask) bool {
	roomy := slices.DeleteFunc(slices.Clone(r.cards), func(left int) bool { return left < a.milli })
	return r.cpu >= a.cpu && r.memory >= a.memory && len(roomy) >= a.cards &&
		(a.models == "" || slices.Contains(strings.Split(a.models, "|"), r.model))
}

// replay checks that every pod was placed where it fits, or fitted nowhere. It returns the percent
// of all cards that was allocated when demand reached 100%, and at the end.
func replay(nodes, pods, placements table) (atFullDemand, atEnd float64, err error) {
	rooms := roomsOf(nodes)
	if len(placements.rows) != len(pods.rows) {
		return 0, 0, fmt.Errorf("%d placements for %d pods", len(placements.rows), len(pods.rows))
	}
	capacity, arrived := 1000*nodes.cards(), 0
	hopeless := map[string]bool{} // no pod leaves, so a shape that fits nowhere never will
	for i, pod := range pods.rows {
		placed, ask := placements.rows[i], askOf(pods, pod)
		if placed[0] != pod[0] {
			return 0, 0, fmt.Errorf("placement %v is in the row of pod %s", placed, pod[0])
		}
		if placed[1] == "" && !hopeless[fmt.Sprint(ask)] {
			for name, r := range rooms {
				if r.fits(ask) {
					return 0, 0, fmt.Errorf("pod %v was refused, and fits %s", pod, name)
				}
			}
			hopeless[fmt.Sprint(ask)] = true
		}
		if placed[1] != "" {
			r, cards := rooms[placed[1]], strings.FieldsFunc(placed[2], func(c rune) bool { return c == '|' })
			fitted := r.fits(ask)
			r.cpu, r.memory = r.cpu-ask.cpu, r.memory-ask.memory
			for _, card := range cards {
				index, _ := strconv.Atoi(card)
				r.cards[index] -= ask.milli
				fitted = fitted && r.cards[index] >= 0
			}
			if !fitted || len(cards) != ask.cards {
				return 0, 0, fmt.Errorf("pod %v does not fit where it was placed: %v", pod, placed)
			}
			atEnd += 100 * float64(pods.milliGPU(pod)) / float64(capacity)
		}
		if arrived < capacity {
			atFullDemand = atEnd
		}
		arrived += pods.milliGPU(pod)
	}
	return atFullDemand, atEnd, nil
}
