// Package followup writes and reads the headers of the message that follows a dead letter.
package followup

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"
)

// ErrorHeader has the error of the dead letter.
const ErrorHeader = "acktable-dead-error"

const (
	queueHeader     = "acktable-dead-queue"
	tableNameHeader = "acktable-dead-table-name"
	uidHeader       = "acktable-dead-uid"
	attemptsHeader  = "acktable-dead-attempts"
	// A JSON list of the queues in which the message and its forerunners died.
	trailHeader = "acktable-dead-trail"

	// The dead letter's own headers are dropped if they leave less room for its error.
	leastError = 200
)

// DeadLetter is the message that a follow-up was published for.
type DeadLetter struct {
	Queue     string // that gave it up
	TableName string // its routing key
	UID       string
	Attempts  int
	Error     string // the last; cut short if the headers have no room for all of it
}

// Read returns nil unless the headers are a follow-up's.
func Read(headers map[string]string) *DeadLetter {
	if headers[queueHeader] == "" {
		return nil
	}
	attempts, _ := strconv.Atoi(headers[attemptsHeader])
	return &DeadLetter{
		headers[queueHeader], headers[tableNameHeader], headers[uidHeader], attempts, headers[ErrorHeader],
	}
}

// Headers returns those of the follow-up, as JSON of at most width characters, given the dead letter's own.
// It reports false if there must be none, because the message has come round to a queue in which it died before.
func Headers(dead DeadLetter, own string, width int) (string, bool) {
	var (
		inherited map[string]string
		trail     []string
	)
	if json.Unmarshal([]byte(own), &inherited) != nil {
		inherited = nil // which may be what it died of
	}
	_ = json.Unmarshal([]byte(inherited[trailHeader]), &trail) // an original has none
	if slices.Contains(trail, dead.Queue) {
		return "", false
	}
	added := map[string]string{
		queueHeader: dead.Queue, tableNameHeader: dead.TableName, uidHeader: dead.UID,
		attemptsHeader: strconv.Itoa(dead.Attempts), trailHeader: encode(append(trail, dead.Queue)),
	}
	for _, headers := range []map[string]string{inherited, nil} {
		all := map[string]string{}
		maps.Copy(all, headers)
		maps.Copy(all, added)
		for most := max(utf8.RuneCountInString(dead.Error), leastError); most >= leastError; most = most * 3 / 4 {
			all[ErrorHeader] = fmt.Sprintf("%.*s", most, dead.Error)
			if text := encode(all); utf8.RuneCountInString(text) <= width {
				return text, true
			}
		}
	}
	return "", false // the trail alone fills them, after dozens of queues
}

func encode[T []string | map[string]string](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
