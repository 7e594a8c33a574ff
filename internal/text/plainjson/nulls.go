package plainjson

// WithoutNulls copies a JSON value without the members of its objects that are null.
func WithoutNulls(value any) any {
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = WithoutNulls(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, member := range v {
			if member != nil {
				object[name] = WithoutNulls(member)
			}
		}
		return object
	}
	return value
}
