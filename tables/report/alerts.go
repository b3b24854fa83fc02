package report

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A subject is forgotten this long after it was last raised.
	alertsKept = time.Hour
	// A time that is further ahead was stored by a clock that was wrong, and silences nothing.
	farAhead = 10 * time.Minute
)

// Alert is a row of ack_alert: one subject, and what all processes have to say about it.
type Alert struct {
	Subject string
	Latest  string // JSON, which only package engine reads
	Held    int    // how much is not yet sent

	Turn       int64      // grows with every take and finish
	TakenUntil sqldb.Time // before then, some process is sending it
	SentAt     sqldb.Time
	QuietUntil sqldb.Time
	Old        bool
}

// changeAlert runs one statement, and reports whether it wrote a row.
func changeAlert(ctx context.Context, db *sqldb.DB, template string, values ...any) (changed bool, err error) {
	err = db.Alone(ctx, func(x sqldb.Session) error {
		n, err := x.SQL(template, values...).Affected()
		changed = n > 0
		return err
	})
	return changed, err
}

func insertAlert(ctx context.Context, db *sqldb.DB, subject, latest string, count int) (bool, error) {
	return changeAlert(ctx, db, `INSERT {ignore} INTO ack_alert (subject, latest, held, raised_at)
		VALUES (?, ?, ?, {now}) {do nothing}`, subject, latest, count)
}

// CountAlert adds a positive count to what a subject holds.
func CountAlert(ctx context.Context, db *sqldb.DB, subject, latest string, count int) error {
	for {
		done, err := changeAlert(ctx, db, `UPDATE ack_alert SET latest = ?, held = held + ?, raised_at = {now}
			WHERE subject = ?`, latest, count, subject)
		if err == nil && !done {
			done, err = insertAlert(ctx, db, subject, latest, count)
		}
		if err != nil || done {
			return err
		}
	}
}

// RaiseAlert makes a subject hold one alert, unless it was sent too lately.
func RaiseAlert(ctx context.Context, db *sqldb.DB, subject, latest string) error {
	done, err := changeAlert(ctx, db, `UPDATE ack_alert SET latest = ?, held = 1, raised_at = {now}
		WHERE subject = ? AND quiet_until NOT BETWEEN {now} + 1 AND {now} + ?`,
		latest, subject, farAhead.Microseconds())
	if err == nil && !done {
		_, err = insertAlert(ctx, db, subject, latest, 1)
	}
	return err
}

// Alerts lists the subjects that hold something or are old, with the database's clock.
func Alerts(ctx context.Context, db *sqldb.DB) (alerts []Alert, now sqldb.Time, err error) {
	kept := alertsKept.Microseconds()
	err = db.Read(ctx, func(x sqldb.Session) error {
		alerts, err = sqldb.Collect(x.SQL(`SELECT {subject}, {latest}, held, turn, taken_until, sent_at, quiet_until,
			raised_at < {now} - ?, {now} FROM ack_alert WHERE held > 0 OR raised_at < {now} - ? ORDER BY raised_at`,
			kept, kept),
			func(a *Alert) []any {
				return []any{&a.Subject, &a.Latest, &a.Held, &a.Turn, &a.TakenUntil, &a.SentAt, &a.QuietUntil,
					&a.Old, &now}
			})
		return err
	})
	for i, a := range alerts {
		if max(a.TakenUntil, a.QuietUntil) > now.Add(farAhead) {
			alerts[i].TakenUntil, alerts[i].SentAt, alerts[i].QuietUntil = 0, 0, 0
		}
	}
	return alerts, now, err
}

// TakeAlert reports whether this process is the one to send a, as it was listed. What a holds
// stays until FinishAlert, so another process sends it after the lease if this one dies.
func TakeAlert(ctx context.Context, db *sqldb.DB, a Alert, lease time.Duration) (bool, error) {
	return changeAlert(ctx, db, `UPDATE ack_alert SET turn = turn + 1, taken_until = {now} + ?
		WHERE subject = ? AND turn = ?`, lease.Microseconds(), a.Subject, a.Turn)
}

// FinishAlert records that a was taken and sent, and keeps its subject quiet for a while.
func FinishAlert(ctx context.Context, db *sqldb.DB, a Alert, quiet time.Duration) error {
	_, err := changeAlert(ctx, db, `UPDATE ack_alert SET turn = turn + 1, taken_until = 0, held = held - ?,
		sent_at = {now}, quiet_until = {now} + ? WHERE subject = ? AND turn = ?`,
		a.Held, quiet.Microseconds(), a.Subject, a.Turn+1)
	return err
}

// ForgetAlert deletes a subject, if it is still old.
func ForgetAlert(ctx context.Context, db *sqldb.DB, subject string) error {
	_, err := changeAlert(ctx, db, `DELETE FROM ack_alert
		WHERE subject = ? AND raised_at < {now} - ? AND taken_until < {now}`, subject, alertsKept.Microseconds())
	return err
}
