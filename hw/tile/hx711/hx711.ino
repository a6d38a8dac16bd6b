// Sixteen HX711 on an Arduino Mega, each with its RATE pin high. Read it with
// --source 'lines:/dev/ttyACM0?time=us&baud=500000'
const int CELLS = 16;
const int FIRST_PIN = 22;  // cell 1 has DT on 22 and SCK on 23, cell 2 on 24 and 25, and so on
const unsigned long PERIOD_US = 12500;

long counts[CELLS];
unsigned long printed_us;

// Each chip is read alone, when it is ready. It runs on its own clock, so in a read of all chips
// together it could update halfway through.
void read_if_ready(int cell) {
  int data = FIRST_PIN + 2 * cell, clock = data + 1;
  if (digitalRead(data) == HIGH) return;
  long value = 0;
  for (int pulse = 0; pulse < 25; pulse++) {  // the 25th keeps channel A at a gain of 128
    digitalWrite(clock, HIGH);
    digitalWrite(clock, LOW);
    if (pulse < 24) value = value << 1 | digitalRead(data);
  }
  counts[cell] = value < 0x800000 ? value : value - 0x1000000;
}

void setup() {
  Serial.begin(500000);  // these lines do not fit into 115200
  for (int cell = 0; cell < CELLS; cell++) {
    pinMode(FIRST_PIN + 2 * cell, INPUT_PULLUP);  // an absent chip is never ready
    pinMode(FIRST_PIN + 2 * cell + 1, OUTPUT);
  }
}

void loop() {
  for (int cell = 0; cell < CELLS; cell++) read_if_ready(cell);
  if (micros() - printed_us < PERIOD_US) return;
  printed_us = micros();
  Serial.print(printed_us);
  for (int cell = 0; cell < CELLS; cell++) {
    read_if_ready(cell);
    Serial.print(',');
    Serial.print(counts[cell]);
  }
  Serial.println();
}
