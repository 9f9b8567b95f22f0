// Package wire reads and writes the frames of Pulsar's binary protocol.
//
// A frame, big-endian:
//
//	u32  length of the rest
//	u32  length of the command
//	     the command, a pb.BaseCommand
//	     the body, for SEND and MESSAGE only:
//	       u16  magic number 0x0e01
//	       u32  CRC-32C of all that follows
//	       u32  length of the metadata
//	            the metadata, a pb.MessageMetadata
//	            the payload
//
// A Reader lends out the frames of one read without copying them, and a Writer
// turns the frames of many senders into one write. The commands that come once
// per message (Send, Receipt, Message, Ack, Flow) and a body's Metadata have
// codecs here that do not allocate. Every other command goes through Decode and
// Writer.Command.
//
// Every error about a peer's bytes has a fault kind and names its cause.
package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

const (
	// ProtocolVersion is the newest version of Pulsar's protocol that Parallax speaks.
	ProtocolVersion = 21
	// DefaultMaxMessageSize is Pulsar's default limit on metadata plus payload.
	DefaultMaxMessageSize = 5 << 20
	// FramePadding is by how much clients let a frame exceed the message size.
	FramePadding = 10 << 10
	// BodyPadding is by how much a producer's body may exceed the message size.
	// The rest of FramePadding is left for what replication and MESSAGE add.
	BodyPadding = 4 << 10
	// MaxStateUpdate limits the update in a SUBSCRIPTION_STATE.
	MaxStateUpdate = 1 << 20
	// MaxStateFrame limits its frame, whatever the limit on messages is.
	MaxStateFrame = MaxStateUpdate + FramePadding
)

// lengthSize is the size of each of a frame's length fields.
const lengthSize = 4

var be = binary.BigEndian

// Frame is one frame, borrowed from a Reader.
type Frame struct {
	Type    pb.BaseCommand_Type
	Command []byte // the encoded BaseCommand
	Body    []byte // what follows it
}

// Decode parses a frame's command, and checks that the part which its type
// names is present. A type that pb does not know comes back with no part. The
// result borrows nothing from the frame.
func Decode(f Frame) (*pb.BaseCommand, error) {
	cmd := new(pb.BaseCommand)
	if err := proto.Unmarshal(f.Command, cmd); err != nil {
		return nil, fault.New(fault.BadRequest, "malformed %v command: %w", f.Type, err)
	}
	// These two say nothing, and some clients leave their empty part out.
	if f.Type == pb.BaseCommand_PING || f.Type == pb.BaseCommand_PONG {
		return cmd, nil
	}
	m := cmd.ProtoReflect()
	if part := m.Descriptor().Fields().ByNumber(protowire.Number(f.Type)); part != nil && !m.Has(part) {
		return nil, malformed(f.Type, "the frame has that type but not that command")
	}
	return cmd, nil
}

func malformed(t pb.BaseCommand_Type, why string) error {
	return fault.New(fault.BadRequest, "malformed %v command: %s", t, why)
}

// typeOf finds the type of an encoded BaseCommand.
func typeOf(command []byte) (pb.BaseCommand_Type, error) {
	var t pb.BaseCommand_Type
	f := fields{rest: command}
	for f.next() {
		if f.tag == 1<<3|varint {
			t = pb.BaseCommand_Type(f.value)
			f.require()
		}
	}
	if why := f.problem(1 << 1); why != "" {
		return 0, fault.New(fault.BadRequest, "malformed command: %s", why)
	}
	return t, nil
}

// partOf returns the fields of the command of type t inside an encoded BaseCommand.
func partOf(command []byte, t pb.BaseCommand_Type) (fields, error) {
	var part []byte
	found := 0
	f := fields{rest: command}
	for f.next() {
		if f.tag == uint64(t)<<3|delimited {
			part = f.bytes
			found++
		}
	}
	switch {
	case f.damaged:
		return fields{}, malformed(t, notProtobuf)
	case found != 1:
		return fields{}, malformed(t, "the frame must hold that command exactly once")
	}
	return fields{rest: part}, nil
}
