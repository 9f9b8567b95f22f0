package wire

import "parallax/internal/wire/pb"

// Progress returns a PONG that tells another region how much of its stream has
// been read. Any goroutine may call it.
func (r *Reader) Progress() *pb.BaseCommand {
	return &pb.BaseCommand{Type: pb.BaseCommand_PONG.Enum(), Pong: &pb.CommandPong{BytesRead: new(r.total.Load())}}
}
