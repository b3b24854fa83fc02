package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

const (
	logExtension = ".published"
	largestSale  = 200 // messages in a transaction, but for notices and reminders
	editsPerSale = 2
)

type publisher struct {
	role
	db   *gorm.DB
	eng  *engine.Engine
	log  *json.Encoder // unbuffered, so that it survives kill -9
	rand *rand.Rand

	seq, transactions int
	toCancel          []pending
}

// pending is a reminder that has committed.
type pending struct {
	uid string
	due time.Time // at the earliest
}

// publish is a publisher process. For each line of its input it runs one round,
// and prints how many wires, or messages of the sale, it knows to have committed.
func publish(ctx context.Context, r role, db *gorm.DB) error {
	eng, err := engine.New(db, engine.Config{})
	if err != nil {
		return err
	}
	file, err := r.create(logExtension)
	if err != nil {
		return err
	}
	p := publisher{role: r, db: db, eng: eng, log: json.NewEncoder(file), rand: rand.New(rand.NewPCG(r.Seed, 0))}
	p.seq = r.Start << 32 // its keys go on from those of the process that it replaces
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var next round
		if err := json.Unmarshal(input.Bytes(), &next); err != nil {
			return err
		}
		if next.Wires > 0 {
			fmt.Println(p.startWires(ctx, next.Wires))
			continue
		}
		count := p.sell(ctx, next)
		if next.Document != 0 {
			for range editsPerSale {
				p.edit(ctx, next.Document)
			}
			p.cancel(ctx)
		}
		fmt.Println(count)
	}
	return file.Close()
}

// transact runs a step in a transaction with a business row, logs it, and reports whether it knows it to have
// committed. One in twenty rolls back, and one in ten stays open a while, so that ids commit out of order.
func (p *publisher) transact(ctx context.Context, step func(context.Context, *gorm.DB, *record) error) bool {
	p.transactions++
	r := record{Sale: fmt.Sprintf("%s/%d", p.process(), p.transactions)}
	abandon, dawdle := p.rand.IntN(20) == 0, p.rand.IntN(10) == 0
	err := func() error {
		ctx, cancel := context.WithTimeout(ctx, p.Lease)
		defer cancel()
		tx := p.db.WithContext(ctx).Begin()
		if tx.Error != nil {
			return tx.Error
		}
		defer tx.Rollback()
		if err := tx.Create(&sale{r.Sale}).Error; err != nil {
			return err
		}
		if err := step(ctx, tx, &r); err != nil {
			return err
		}
		if p.write(r); dawdle {
			pause(ctx, 50*time.Millisecond)
		}
		if abandon {
			p.write(record{Sale: r.Sale, Outcome: rolledBack})
			return nil
		}
		if err := tx.Commit().Error; err != nil {
			return err
		}
		p.write(record{Sale: r.Sale, Outcome: committed})
		return nil
	}()
	if err != nil {
		log.Print(err)
		pause(ctx, 100*time.Millisecond)
	}
	return err == nil && !abandon
}

// sell publishes many messages in one transaction.
func (p *publisher) sell(ctx context.Context, next round) int {
	messages, payloads := make([]sent, 1+p.rand.IntN(largestSale)), []handlers.Payload{}
	for i := range messages {
		payloads = append(payloads, p.draw(&messages[i]))
	}
	if next.Document != 0 {
		for i := 0; i <= tenantConcurrency && p.transactions%5 == 0; i++ {
			s := sent{TableName: parcel{}.TableName(), Group: fmt.Sprint("tenant", p.transactions%2)}
			s.movement = p.drawMovement()
			messages, payloads = append(messages, s), append(payloads, parcel{s.movement})
		}
		for i := range messages { // the last tenant has most of them
			messages[i].Group = cmp.Or(messages[i].Group, fmt.Sprint("tenant", min(messages[i].From, tenants)))
			payloads[i] = engine.Envelope(payloads[i], inGroup(messages[i].Group))
		}
	}
	for range next.Notices {
		messages, payloads = append(messages, sent{TableName: notice{}.TableName()}), append(payloads, notice{})
	}
	var reminders []pending
	for i := 0; i < 2 && next.Document != 0; i++ {
		s := sent{TableName: reminder{}.TableName(), movement: p.drawMovement()}
		if p.rand.IntN(4) == 0 {
			s.Delay = time.Second
		}
		uid := fmt.Sprintf("%s/%d/reminder%d", p.process(), p.transactions, i)
		options := []engine.Option{engine.WithUID(uid), engine.WithKey(uid), engine.WithDelay(s.Delay)}
		messages, payloads = append(messages, s), append(payloads, engine.Envelope(reminder{s.movement}, options...))
		reminders = append(reminders, pending{uid, time.Now().Add(s.Delay)})
	}
	if !p.transact(ctx, func(ctx context.Context, tx *gorm.DB, r *record) error {
		uids, err := p.eng.PublishManyTx(ctx, tx, payloads)
		for i, uid := range uids {
			messages[i].UID = uid
		}
		r.Messages = messages
		return err
	}) {
		return 0
	}
	p.toCancel = append(p.toCancel, reminders...)
	return len(messages)
}

// edit gives a document its next version, and publishes that under the document's unique key.
func (p *publisher) edit(ctx context.Context, id int) {
	s := sent{TableName: edit{}.TableName(), movement: p.drawMovement()}
	s.Document, s.Hiccup = id, p.rand.IntN(10) == 0
	p.transact(ctx, func(ctx context.Context, tx *gorm.DB, r *record) error {
		d := document{ID: id, Version: 1}
		err := tx.Clauses(clause.OnConflict{
			Columns:   []clause.Column{{Name: "id"}},
			DoUpdates: clause.Assignments(map[string]any{"version": gorm.Expr("documents.version + 1")}),
		}).Create(&d).Error
		if err == nil {
			err = tx.Take(&d).Error
		}
		if s.Version = d.Version; err == nil {
			s.UID, err = p.eng.PublishTx(ctx, tx, edit{s.movement}, editOption(id))
		}
		r.Messages = []sent{s}
		return err
	})
}

// cancel leaves one reminder for the next round, so that some are waiting, some running and some done.
func (p *publisher) cancel(ctx context.Context) {
	if len(p.toCancel) < 2 {
		return
	}
	last := len(p.toCancel) - 1
	p.transact(ctx, func(ctx context.Context, tx *gorm.DB, r *record) error {
		for _, m := range p.toCancel[:last] {
			n, err := p.eng.CancelTx(ctx, tx, engine.Filter{TableName: reminder{}.TableName(), Key: m.uid})
			if err != nil {
				return err
			}
			r.Cancels = append(r.Cancels, cancellation{
				UID: m.uid, Cancelled: n.Cancelled, Done: n.Done,
				TooLate: n.TooLate(), BeforeDue: time.Until(m.due) > time.Millisecond, // SQLite's clock is no finer
			})
		}
		return nil
	})
	p.toCancel = p.toCancel[last:]
}

func (p *publisher) write(r record) {
	if err := p.log.Encode(r); err != nil {
		log.Fatal(err)
	}
}

func (p *publisher) drawMovement() movement {
	return movement{From: p.rand.IntN(accounts), To: p.rand.IntN(accounts), Cents: 1 + p.rand.Int64N(1e6)}
}

// draw makes up a message.
func (p *publisher) draw(s *sent) handlers.Payload {
	m := &s.movement
	*m = p.drawMovement()
	percent := p.rand.Float64() * 100
	if percent < 6 {
		p.seq++
		m.Line, m.Seq = fmt.Sprintf("%s/%d", p.Name, p.rand.IntN(p.Lines)), p.seq
		m.Hiccup = p.rand.IntN(100) == 0
	} else {
		m.Hiccup = p.rand.IntN(1000) == 0
		if p.rand.IntN(50) == 0 {
			s.Delay = time.Duration(1+p.rand.IntN(2000)) * time.Millisecond
		}
	}
	var body handlers.Payload
	switch {
	case percent < 4:
		body = entry{*m}
	case percent < 6:
		body = posting{*m}
	case percent < 7:
		body = refund{*m}
	case percent < 22:
		body = payment{*m}
	default:
		body = transfer{*m}
	}
	s.TableName = body.TableName()
	return engine.Envelope(body, engine.WithKey(m.Line), engine.WithDelay(s.Delay))
}
