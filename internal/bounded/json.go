package bounded

import "iter"

// JSON holds a text to the limits. It leaves bad syntax to whoever decodes it.
func (l Limits) JSON(data []byte) error {
	var (
		open     []byte // the brackets that have not been closed
		previous byte
		items    int
	)
	for _, token := range tokens(data) {
		mark := token[0]
		if inList := len(open) > 0 && open[len(open)-1] == '['; inList && mark != ']' && (previous == '[' || previous == ',') {
			items++
		}
		switch mark {
		case '[', '{':
			open = append(open, mark)
		case ']', '}':
			open = open[:max(0, len(open)-1)]
		}
		if err := l.shape(len(open), items); err != nil {
			return err
		}
		previous = mark
	}
	return l.Size(int64(len(data)))
}

// tokens yields each string with its quotes, each bare value and each punctuation
// mark, after its offset. Unlike encoding/json's, it allocates nothing.
func tokens(data []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for start, end := 0, 0; start < len(data); start = end {
			end = start + 1
			switch first := data[start]; {
			case first <= ' ':
				continue
			case first == '"':
				end = endOfString(data, end)
			case !endsValue(first):
				for end < len(data) && !endsValue(data[end]) {
					end++
				}
			}
			if !yield(start, data[start:end]) {
				return
			}
		}
	}
}

func endOfString(data []byte, at int) int {
	for ; at < len(data); at++ {
		switch data[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return len(data)
}

func endsValue(b byte) bool {
	switch b {
	case '"', ',', ':', '[', ']', '{', '}':
		return true
	}
	return b <= ' '
}
