package engine

import (
	"context"
)

// PublishHook is called when a publish has passed its checks and is about to store messages,
// with the routing key of each. It may return headers, which are added to every message that
// has room for all of them and has none of them already. If done is not nil, it is called
// with what the publish returns. In a transaction, that is before the commit.
type PublishHook func(ctx context.Context, tableNames []string) (headers map[string]string, done func(uids []string,
	err error))

// hooked calls store within Config.OnPublish.
func (e *Engine) hooked(ctx context.Context, drafts []*draft, store func() error) ([]string, error) {
	if e.cfg.OnPublish == nil || len(drafts) == 0 {
		return uids(drafts, store())
	}
	tableNames := make([]string, len(drafts))
	for i, d := range drafts {
		tableNames[i] = d.TableName
	}
	headers, done := e.cfg.OnPublish(ctx, tableNames)
	for _, d := range drafts {
		d.offerHeaders(headers)
	}
	stored, err := uids(drafts, store())
	if done != nil {
		done(stored, err)
	}
	return stored, err
}
