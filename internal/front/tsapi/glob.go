package tsapi

// matchGlob matches bytes against a pattern of KEYS, with *, ?, [a-z], [^a] and \. Unlike
// path.Match, it gives no meaning to a slash or to UTF-8, and no pattern is malformed.
//
// It goes back only to the last star, so its time is at most the product of the two lengths.
func matchGlob(pattern, name string) bool {
	var starred bool
	var afterStar, resume string
	for {
		if pattern != "" && pattern[0] == '*' {
			pattern = pattern[1:]
			starred, afterStar, resume = true, pattern, name
			continue
		}
		if name == "" || pattern == "" && starred && afterStar == "" {
			return pattern == ""
		}
		rest, matched := matchByte(pattern, name[0])
		switch {
		case matched:
			pattern, name = rest, name[1:]
		case starred:
			resume = resume[1:]
			pattern, name = afterStar, resume
		default:
			return false
		}
	}
}

// matchByte matches the first item of a pattern, which is not a star.
func matchByte(pattern string, c byte) (rest string, matched bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '[':
		return matchClass(pattern[1:], c)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == c
	}
	return pattern[1:], pattern[0] == '?' || pattern[0] == c
}

func matchClass(class string, c byte) (rest string, matched bool) {
	negated := class != "" && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for class != "" && class[0] != ']' {
		low, high, size := class[0], class[0], 1
		if class[0] == '\\' && len(class) > 1 {
			low, high, size = class[1], class[1], 2
		} else if len(class) > 2 && class[1] == '-' {
			low, high, size = min(class[0], class[2]), max(class[0], class[2]), 3
		}
		matched, class = matched || low <= c && c <= high, class[size:]
	}
	return class[min(1, len(class)):], matched != negated
}
