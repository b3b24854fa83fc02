package sqldb

// NarrowToUID returns what must follow a test of ack_message's uid for an index to serve it.
//
// Where that index starts with the business key, it finds the key first. Only its last try scans the index.
func (x Session) NarrowToUID(uid string) (func(*Statement), error) {
	if !x.dialect.uidFollowsKey {
		return func(*Statement) {}, nil
	}
	for _, from := range []string{
		"ack_history {by uid} WHERE uid = ? LIMIT 100",
		"ack_message {by key} WHERE biz_key = '' AND uid = ? LIMIT 1",
		"ack_message {by key} WHERE uid = ? LIMIT 1",
	} {
		if keys, err := x.SQL("SELECT {biz_key} FROM "+from, uid).Texts(); len(keys) > 0 || err != nil {
			return func(st *Statement) { st.Add(" AND biz_key ?", OneOf(keys)) }, err
		}
	}
	return func(st *Statement) { st.Raw(" AND 1 = 0") }, nil
}
