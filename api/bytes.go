package api

import (
	"encoding/base64"
	"unicode/utf8"
)

// Encoding says how bytes were put into a JSON string. Empty means as they are.
type Encoding string

// EncodingBase64 is for bytes that are not UTF-8.
const EncodingBase64 Encoding = "base64"

// EncodeBytes returns data as a string that JSON keeps whole.
func EncodeBytes(data []byte) (string, Encoding) {
	if utf8.Valid(data) {
		return string(data), ""
	}
	return base64.StdEncoding.EncodeToString(data), EncodingBase64
}

// Decode undoes EncodeBytes.
func (e Encoding) Decode(text string) ([]byte, error) {
	switch e {
	case "":
		return []byte(text), nil
	case EncodingBase64:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, Errorf(CodeInvalid, "the value is not base64: %v", err)
		}
		return data, nil
	}
	return nil, Errorf(CodeInvalid, "unknown encoding %.40q; the only one is base64", e)
}
