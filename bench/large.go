package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	largeID = "semel_large"
	// operatorToken is the one in semel.yaml.
	operatorToken = "a-token-for-the-benchmark-alone"
	readTries     = 5
)

// databases are the contenders of large, which gives them their way to start.
func databases() []contender {
	return []contender{{id: "semel_empty", title: "Semel, empty database", jobs: 1}, {id: largeID, title: "Semel, large database", jobs: 1}}
}

// large compares an executor's process on a full database with one on a database that has only the turns' own rows.
func large(ctx context.Context, r *runner, contenders []contender) (text string, err error) {
	contenders, peaks := slices.Clone(contenders), make([]float64, len(contenders))
	for i := range contenders {
		contenders[i].start = func(ctx context.Context, s *stack, schema string) (system, error) {
			sys := &semelSystem{message: lone}
			err := sys.startAgent(s, schema)
			if err == nil {
				_, err = sys.startProcess(ctx, s, schema, func(mb float64) { peaks[i] = max(peaks[i], mb) })
			}
			return started(sys, err)
		}
	}
	var filled, reads string
	if i := slices.IndexFunc(contenders, func(c contender) bool { return c.id == largeID }); i >= 0 {
		filled, err = r.fill(ctx, r.schema(contenders[i]))
		if err != nil {
			return "", err
		}
		reads, err = r.timeReads(ctx, contenders[i], func(mb float64) { peaks[i] = mb })
		if err != nil {
			return "", err
		}
	}
	l := load{title: "An executor in its own process, under 64 waiting submitters", count: r.count, primers: primers, drive: closedLoop(submitters)}
	text, err = r.compare(ctx, l, contenders)
	if err != nil {
		return "", err
	}
	var rows [][]string
	for i, c := range contenders {
		r.keep(c, "memory", peaks[i])
		rows = append(rows, []string{c.title, number(peaks[i], 0)})
	}
	return filled + text + "\n" + markdown([]string{"Contender", "Peak resident MB"}, rows) + reads, nil
}

// fill makes the large database, and says what it was counted to hold.
func (r *runner) fill(ctx context.Context, schema string) (string, error) {
	families, began := r.finished/finishedInFamily, time.Now()
	r.say("making %d finished intents", families*finishedInFamily)
	if err := r.seed(ctx, schema); err != nil {
		return "", err
	}
	if err := r.stack.multiply(ctx, schema, families); err != nil {
		return "", err
	}
	var finished, waits, mb int
	err := r.stack.admin.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state = 'succeeded'), count(*) FILTER (WHERE state <> 'succeeded'),
		(SELECT sum(pg_total_relation_size(oid))::bigint / 1000000 FROM pg_class WHERE relkind = 'r' AND relnamespace = $1::text::regnamespace)
		FROM `+pgx.Identifier{schema, "intents"}.Sanitize(), schema).Scan(&finished, &waits, &mb)
	if err == nil && (finished != families*finishedInFamily || waits != families) {
		err = fmt.Errorf("%d families came to %d finished intents and %d waiting", families, finished, waits)
	}
	r.say("that took %.0f s", time.Since(began).Seconds())
	return fmt.Sprintf("The large database has %d finished intents and %d waiting, in %d MB.\n\n", finished, waits, mb), err
}

// timeReads asks as an operator would. Each try is about another family.
func (r *runner) timeReads(ctx context.Context, c contender, peak func(mb float64)) (text string, err error) {
	var process parts
	defer func() { err = errors.Join(err, process.stop()) }()
	address, err := process.startProcess(ctx, r.stack, r.schema(c), peak)
	if err != nil {
		return "", err
	}
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	var rows [][]string
	slowest := map[string]float64{}
	for _, read := range []struct{ figure, path, want string }{
		{"list", "/v1/intents", "family"},
		{"list", "/v1/intents?state=ready", "family"},
		{"list", "/v1/intents?tool=refund&state=succeeded", "family"},
		{"list", "/v1/intents?agent=" + agent, "family"},
		{"list", "/v1/intents?run=run-ID", "ID"},
		{"explain", "/v1/intents/ID/explain", "ID"},
	} {
		var times []float64
		for try := range readTries {
			id := strings.NewReplacer("ID", member(1+try*(r.finished/finishedInFamily)/readTries, try))
			began := time.Now()
			if err := get(ctx, client, "http://"+address+id.Replace(read.path), id.Replace(read.want)); err != nil {
				return "", err
			}
			times = append(times, time.Since(began).Seconds()*1000)
		}
		slowest[read.figure] = max(slowest[read.figure], slices.Max(times))
		r.keep(c, read.figure, slowest[read.figure])
		rows = append(rows, []string{"`GET " + read.path + "`", number(quantile(times, 0.5), 1), number(slices.Max(times), 1)})
	}
	return "\n" + markdown([]string{"On the large database", "Median ms", fmt.Sprintf("Slowest of %d", readTries)}, rows), nil
}

// get fails unless the answer has what is wanted, since an empty one would be quick.
func get(ctx context.Context, client *http.Client, url, want string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+operatorToken)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.Contains(string(body), want)) {
		err = fmt.Errorf("%s should show %s, and answered %s: %.300s", url, want, response.Status, body)
	}
	return err
}
