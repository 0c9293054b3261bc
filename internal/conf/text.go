package conf

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8 with LF line ends and no byte order mark. It reads
// UTF-8, and UTF-16 of either byte order, with or without a mark.
func Decode(data []byte) []byte {
	// Neither the source nor the transformers can fail: broken UTF-16 becomes U+FFFD.
	text, _ := io.ReadAll(NewReader(bytes.NewReader(data)))
	return text
}

// NewReader is Decode for a stream. It reads the first bytes of r before it returns.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(3)
	var src io.Reader = buffered
	if err != nil {
		// Peek has used up the error, and not every reader repeats one.
		src = io.MultiReader(bytes.NewReader(head), failedReader{err})
	}
	if order, ok := utf16Order(head); ok {
		src = transform.NewReader(src, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
	} else if string(head) == "\ufeff" {
		_, _ = buffered.Discard(len(head))
	}
	return transform.NewReader(src, &lineEnds{})
}

// utf16Order knows unmarked UTF-16 by the zero byte of its first character, which
// is ASCII in every format that berth reads.
func utf16Order(head []byte) (unicode.Endianness, bool) {
	if len(head) < 2 {
		return unicode.LittleEndian, false
	}
	switch a, b := head[0], head[1]; {
	case a == 0xff && b == 0xfe, a != 0 && b == 0:
		return unicode.LittleEndian, true
	case a == 0xfe && b == 0xff, a == 0 && b != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

// lineEnds turns CRLF and a lone CR into LF.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (nDst, nSrc int, err error) {
	for _, b := range src {
		if nDst == len(dst) {
			return nDst, nSrc, transform.ErrShortDst
		}
		nSrc++
		skip := l.afterCR && b == '\n'
		if l.afterCR = b == '\r'; l.afterCR {
			b = '\n'
		}
		if !skip {
			dst[nDst] = b
			nDst++
		}
	}
	return nDst, nSrc, nil
}
