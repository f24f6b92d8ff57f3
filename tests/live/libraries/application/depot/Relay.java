package depot;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** Stands between one application and the server on loopback, so that it alone can lose its database. */
class Relay {
    private final ServerSocket listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();

    Relay(int serverPort) throws IOException {
        Stage.inBackground("relay", () -> {
            while (true) {
                Socket client = listener.accept();
                Socket server = new Socket(InetAddress.getLoopbackAddress(), serverPort);
                forward(client, server);
                forward(server, client);
            }
        });
    }

    private void forward(Socket from, Socket to) throws IOException {
        sockets.add(from);
        to.setTcpNoDelay(true);
        Stage.inBackground("relay", () -> from.getInputStream().transferTo(to.getOutputStream()));
    }

    int port() {
        return listener.getLocalPort();
    }

    void cut() throws IOException {
        listener.close();
        for (Socket socket : sockets) {
            socket.close();
        }
    }
}
