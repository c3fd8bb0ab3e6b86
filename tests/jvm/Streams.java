import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Function;

/** Prints java.util.Random sequences, one test case per line: name, arguments, a colon and the values. */
public class Streams {
    static void printCase(String header, List<?> values) {
        StringBuilder line = new StringBuilder(header).append(":");
        values.forEach(value -> line.append(" ").append(value));
        System.out.print(line.append("\n"));
    }

    static List<Object> generateValues(Random random, int count, Function<Random, Object> next) {
        List<Object> values = new ArrayList<>();
        while (values.size() < count) values.add(next.apply(random));
        return values;
    }

    static List<Integer> makePermutation(int count, Random random) {
        List<Integer> items = new ArrayList<>();
        while (items.size() < count) items.add(items.size());
        Collections.shuffle(items, random);
        return items;
    }

    public static void main(String[] arguments) {
        for (long seed : new long[] {0, 1, 42, -1, -123456789, 1L << 48, Long.MAX_VALUE, Long.MIN_VALUE}) {
            printCase("int " + seed, generateValues(new Random(seed), 8, Random::nextInt));
            printCase("long " + seed, generateValues(new Random(seed), 8, Random::nextLong));
            printCase("double " + seed, generateValues(new Random(seed), 8, r -> Double.doubleToLongBits(r.nextDouble())));
            printCase("boolean " + seed, generateValues(new Random(seed), 16, r -> r.nextBoolean() ? 1 : 0));
            // Just above 2^30, nearly half of all candidates are rejected.
            for (int bound : new int[] {1, 7, 16, 1 << 30, (1 << 30) + 1, 1500000000, Integer.MAX_VALUE}) {
                printCase("bounded " + seed + " " + bound, generateValues(new Random(seed), 12, r -> r.nextInt(bound)));
            }
            printCase("shuffle " + seed + " 25", makePermutation(25, new Random(seed)));
            for (int percent : new int[] {7, 20, 30}) {
                int testCount = (int) Math.ceil(100 * (percent / 100.0));
                printCase("test-rows " + seed + " 100 " + percent, makePermutation(100, new Random(seed)).subList(100 - testCount, 100));
            }
            Random forestRandom = new Random(seed);
            for (int tree = 0; tree < 3; tree++) {
                printCase("forest-rows " + seed + " " + tree, generateValues(forestRandom, 15, r -> r.nextInt(15)));
                List<Integer> columns = makePermutation(6, forestRandom).subList(0, 3);
                Collections.sort(columns);
                printCase("forest-columns " + seed + " " + tree, columns);
            }
        }
    }
}
